package sharing

import (
	"testing"

	"github.com/qvdelta/qvdelta/internal/localpg"
	"github.com/qvdelta/qvdelta/internal/report"
	"github.com/qvdelta/qvdelta/internal/rig"
	"github.com/qvdelta/qvdelta/internal/testenv"
)

func TestTwoPrefixesShareADatabase(t *testing.T) {
	t.Parallel()
	s := newSite(t, twoRows)
	hold(s)
	other := s.Copy().Set("kafka: {prefix: " + s.Prefix + "-b}").SetTable("where: k > 1")
	s.Expect(report.Full, 2)
	other.Expect(report.Full, 1)

	// One is held in mid-cycle, with its lock and an open transaction, while the other works.
	s.Exec("UPDATE t SET v = 'c'")
	trap := s.Trap("sent")
	held := s.Start("run", "--once", "--json")
	trap.Wait()
	other.Expect(report.Delta, 1)
	other.Expect(report.Full, 1, "--full")
	trap.Release()
	if got := held.Exits(0).Report(); got.Mode != report.Delta || got.Changed != 2 {
		t.Errorf("got %+v", got)
	}
	s.Equals("TABLE t")
	other.Equals("SELECT * FROM t WHERE k > 1")
}

func TestSecondDatabaseIsRefused(t *testing.T) {
	t.Parallel()
	const staging = "CREATE TABLE t (k int, v text); INSERT INTO t VALUES (1, 'staging')"
	s := newSite(t, twoRows)
	hold(s)
	s.Expect(report.Full, 2)

	neighbour := testenv.NewDatabase(t)
	server, err := localpg.Start(t.Context(), localpg.Options{})
	s.Check(err)
	t.Cleanup(func() { s.Check(server.Stop()) })
	testenv.NewDatabaseOn(t, server).Exec(t, "CREATE DATABASE "+s.DB.Name)
	namesake := &testenv.Database{AdminURL: server.URL(s.DB.Name, localpg.Superuser)}

	// The rightful producer is in mid-cycle, and must not even be fenced.
	s.Exec("UPDATE t SET v = 'c' WHERE k = 1")
	trap := s.Trap("fenced")
	rightful := s.Start("produce", "--once", "-v")
	trap.Wait()
	var intruder *rig.Site
	for _, db := range []*testenv.Database{neighbour, namesake} {
		db.Exec(t, staging)
		intruder = s.Copy().Set("database: " + db.AdminURL)
		intruder.Refuses(1, "T: its topics are fed by another database", s.DB.Name, "its own kafka.prefix", "--full")
	}
	trap.Release()
	if log := rightful.Exits(0).Stderr(); log != "" {
		t.Errorf("the rightful producer was disturbed: %s", log)
	}
	once(s, "consume", report.Delta)
	s.Equals("TABLE t")

	// A move is asked for with --full, and it is then the first database that is refused.
	intruder.Expect(report.Full, 1, "--full")
	s.Refuses(1, "fed by another database")
	once(s, "consume", report.Full)
	s.Holds(`[[1, "staging"]]`)
}
