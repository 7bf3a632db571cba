package qvd

import (
	"io"
	"syscall"

	"golang.org/x/sys/unix"
)

// startWriteback is only a hint: a failure of the disk still shows in the caller's sync.
func startWriteback(w io.WriterAt, offset, length int64) {
	file, ok := w.(syscall.Conn)
	if !ok {
		return
	}
	if conn, err := file.SyscallConn(); err == nil {
		_ = conn.Control(func(fd uintptr) {
			_ = unix.SyncFileRange(int(fd), offset, length, unix.SYNC_FILE_RANGE_WRITE)
		})
	}
}
