//go:build faults

package fault

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// The test speaks through the files of one folder, so that it can aim at a running process.
var (
	folder  = os.Getenv("QVDELTA_FAULTS")
	without = strings.Split(os.Getenv("QVDELTA_WITHOUT"), ",")
)

// At claims the file TABLE.STEP, if there is one, by renaming it to TABLE.STEP.PID. It then waits
// until the test removes that.
func At(table, step string) {
	trap := filepath.Join(folder, table+"."+step)
	held := trap + "." + strconv.Itoa(os.Getpid())
	if folder == "" || os.Rename(trap, held) != nil {
		return
	}
	for exists(held) {
		time.Sleep(2 * time.Millisecond)
	}
}

// Without reports whether QVDELTA_WITHOUT lists a safeguard.
func Without(safeguard string) bool { return slices.Contains(without, safeguard) }

// Error refuses an operation, as Windows does for an open file, while TABLE.refuse-OPERATION exists.
func Error(table, operation string) error {
	if folder != "" && exists(filepath.Join(folder, table+".refuse-"+operation)) {
		return fs.ErrPermission
	}
	return nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
