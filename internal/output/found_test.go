package output

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/qvdelta/qvdelta/internal/config"
	"github.com/qvdelta/qvdelta/qvd"
)

// install puts a small file in a new folder, as a consumer does.
func install(t *testing.T) (path string, content []byte) {
	t.Helper()
	path = Path(t.TempDir(), "T")
	found, err := LookAt(filepath.Dir(path), config.Table{Name: "T"})
	check(t, err)
	draft := found.NewDraft()
	position := Position{Version: positionVersion, Stream: "s", Batch: 1, Snapshot: time.Unix(0, 0), State: []int64{1}}
	header, err := position.Header("T", []qvd.Field{{Name: "k"}})
	check(t, err)
	rows := qvd.NewTable(1)
	rows.AddNumber(1)
	rows.AddNumber(2)
	check(t, draft.Write(path, func(file *os.File) error {
		_, err := qvd.Write(file, header, rows)
		return err
	}))
	_, err = draft.Install(t.Context(), nil)
	check(t, err)
	content, err = os.ReadFile(path)
	check(t, err)
	return path, content
}

// A damaged file that passed for a foreign one would stay until someone gave --adopt.
func TestAnyDamageToOurFileIsTakenForDamage(t *testing.T) {
	path, whole := install(t)
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	check(t, err)
	defer file.Close()
	expectDamaged := func(content []byte, how string, at int) {
		_, err := file.WriteAt(content, 0)
		check(t, err)
		check(t, file.Truncate(int64(len(content))))
		found, err := Look(path)
		if err == nil {
			err = found.Verify()
			found.Close()
		}
		if err != nil {
			t.Errorf("%s after %q: %v", how, whole[max(0, at-30):at], err)
		} else if found.State != Damaged {
			t.Errorf("%s after %q: state %d (%v)", how, whole[max(0, at-30):at], found.State, found.Why)
		}
	}
	for at := range whole {
		expectDamaged(whole[:at], "cut", at)
		for _, bit := range []int{0, 1 + at%7} {
			content := bytes.Clone(whole)
			content[at] ^= 1 << bit
			expectDamaged(content, "flipped", at)
		}
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
