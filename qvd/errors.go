package qvd

import (
	"errors"
	"fmt"
)

// Limits on files, read or written. Past one, the error is [ErrTooLarge].
const (
	MaxHeaderBytes = 64 << 20
	MaxFields      = 50_000
	MaxRows        = 2_000_000_000
)

var (
	// ErrDamaged is returned for a file that is truncated, fails its checksum,
	// contradicts itself, or is not a QVD.
	ErrDamaged = errors.New("damaged or not a QVD file")
	// ErrEncrypted is returned by Open and NewFile for an encrypted QVD.
	ErrEncrypted = errors.New("the QVD file is encrypted; store it again from Qlik with QVD encryption off")
	// ErrNoChecksum is returned by Verify for a file that this package did not write.
	ErrNoChecksum = errors.New("the QVD file has no checksum")
	// ErrTooLarge is returned past MaxHeaderBytes, MaxFields or MaxRows.
	ErrTooLarge = errors.New("too large for a QVD file")
)

func damaged(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrDamaged, fmt.Sprintf(format, args...))
}

func tooLarge(what string, limit int) error {
	return fmt.Errorf("%w: more than %d %s", ErrTooLarge, limit, what)
}
