//go:build linux

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"
)

// manyTables watches one process keep 80 quiet tables, for some fifteen cycles of each.
func manyTables(l *lab) {
	const tables, connections = 80, 4
	s := l.newDatabase()
	settings := fmt.Sprintf("produce_every: 2s\nrewrite_every: 2s\nconnections: %d\ntables:\n", connections)
	for i := range tables {
		s.sql(fmt.Sprintf("CREATE TABLE t%d AS SELECT n AS k, md5(n::text) AS v FROM generate_series(1, 1000) n", i))
		settings += fmt.Sprintf("- {name: T%d, source: t%[1]d, key: k}\n", i)
	}
	s = s.configure(settings)
	args := []string{"run", "-c", l.path(s.name + ".yaml")}
	l.run(l.path("qvdelta"), append(args, "--once")...)
	if written := must(filepath.Glob(l.path(s.name + "/*.qvd"))); len(written) != tables {
		check(fmt.Errorf("%d files for %d tables", len(written), tables))
	}
	most := 0.0
	for range *runs {
		once, _ := l.run(l.path("qvdelta"), append(args, "--once")...)
		l.measure("80 quiet tables, `run --once`", once)
	}
	loop := exec.CommandContext(l.ctx, l.path("qvdelta"), args...)
	check(loop.Start())
	defer func() { _ = loop.Process.Kill() }()
	for start := time.Now(); time.Since(start) < 30*time.Second; time.Sleep(100 * time.Millisecond) {
		most = max(most, s.number("SELECT count(*) FROM pg_stat_activity WHERE application_name = 'qvdelta'"))
	}
	check(loop.Process.Signal(os.Interrupt))
	check(loop.Wait())
	l.note("80 quiet tables, a cycle every 2 s for 30 s: %.0f MiB at the peak, and at most %.0f sessions seen with `connections: %d`.", peak(loop), most, connections)
}
