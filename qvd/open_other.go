//go:build !windows

package qvd

import (
	"os"
	"syscall"
)

// openShared does not block, so that a named pipe is refused rather than waited for.
func openShared(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
}
