// Package codec holds the names and records of qvdelta's Kafka topics. It is all that a
// subscriber needs, and it depends on no Kafka client.
//
// Each table has three [Topics]. Read them with isolation level read_committed.
//
// To learn which objects changed, read the keys topic with [ParseImpact], and their keys with
// [ParseKey].
//
// To keep every object's last-known state, read each partition of the state topic through its own
// [StateReader].
//
// To hold a table exactly as it was at one database snapshot, read the last record of the
// checkpoint topic with [ParseCheckpoint], read the state topic over the checkpoint's offsets, and
// compare what you have with its [Totals].
package codec

import (
	"errors"
	"fmt"
)

// Version is the format of the records that this package writes, and the newest that it reads.
// Members may be added to a record without a new version, so ignore those you do not know.
const Version = 1

// Limits on what is written and read.
const (
	MaxKeyBytes    = 64 << 10 // of a business key, as JSON
	MaxObjectBytes = 1 << 30  // of an object's state, as JSON, before compression
)

var (
	// ErrForeign is returned for a record that qvdelta did not write, or that was altered since.
	ErrForeign = errors.New("not a qvdelta record")
	// ErrNewer is returned for a record whose format is newer than [Version].
	ErrNewer = errors.New("written by a newer qvdelta")
	// ErrTooLarge is returned for a key or an object past the limits.
	ErrTooLarge = errors.New("too large")
)

func foreign(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrForeign, fmt.Sprintf(format, args...))
}
