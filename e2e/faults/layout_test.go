//go:build linux

package faults

import (
	"errors"
	"io/fs"
	"os"
	"testing"

	"github.com/qvdelta/qvdelta/internal/rig"
	"github.com/qvdelta/qvdelta/internal/testenv"
)

// layout is all that differs between lanes: the table's settings, and what "the file" is.
type layout struct {
	name string
	// loop runs long-lived processes, with their lease and their group. Otherwise each process does
	// one cycle or rewrite, as under a scheduler, and one that dies is followed without a wait.
	loop bool
	// table is YAML that is merged into the table's entry.
	table string
	// prepare runs once the table is there, and may skip the lane.
	prepare func(testing.TB, *rig.Site)
	// load returns the content of the QVD files that together hold the table, as a reader would take
	// them now, or none if there are none.
	load func(*rig.Site) ([][]byte, error)
	// victim is the one of those files that faults replace, damage or delete.
	victim func(*rig.Site) string
}

// settings are those of every lane. Compaction may take a record as soon as its segment is closed.
const settings = `
produce_every: 500ms
rewrite_every: 400ms
takeover_after: 4s
kafka: {partitions: 2, compaction_lag: 0s, tombstone_retention: 100ms}`

var (
	scheduled = layout{name: "once", table: "{}", load: oneFile, victim: (*rig.Site).File}
	looping   = layout{name: "loop", table: "{}", loop: true, load: oneFile, victim: (*rig.Site).File}
	logged    = layout{name: "emaj", table: "detect: emaj", prepare: startEmaj, load: oneFile, victim: (*rig.Site).File}

	// lanes share the faults of a run between them.
	lanes = []layout{scheduled, looping, logged, scheduled, looping, scheduled, scheduled, scheduled}
)

func oneFile(s *rig.Site) ([][]byte, error) {
	content, err := os.ReadFile(s.File())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return [][]byte{content}, err
}

func startEmaj(t testing.TB, s *rig.Site) {
	testenv.RequireEmaj(t, s.DB)
	s.Exec(`SELECT emaj.emaj_create_group('g', false);
		SELECT emaj.emaj_assign_table('public', 't', 'g');
		SELECT emaj.emaj_start_group('g', 'start')`)
}
