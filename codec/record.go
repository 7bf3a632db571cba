package codec

import (
	"encoding/json"
	"fmt"
	"strconv"
)

// Digest sums up rows in any order. It is the sum, modulo 2^64, of the XXH3-64 hash of each row's
// JSON text as it stands in a state record. In JSON it is 16 hex digits.
type Digest uint64

// AppendText implements [encoding.TextAppender].
func (d Digest) AppendText(dst []byte) ([]byte, error) {
	for shift := 60; shift >= 0; shift -= 4 {
		dst = append(dst, "0123456789abcdef"[d>>shift&15])
	}
	return dst, nil
}

// MarshalText implements [encoding.TextMarshaler].
func (d Digest) MarshalText() ([]byte, error) { return d.AppendText(nil) }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (d *Digest) UnmarshalText(text []byte) error {
	n, err := strconv.ParseUint(string(text), 16, 64)
	*d = Digest(n)
	return err
}

// unmarshal reads the version first, since a newer record may give other types to the same names.
func unmarshal(value []byte, record any) error {
	var head struct {
		Version int `json:"v"`
	}
	if err := json.Unmarshal(value, &head); err != nil || head.Version < 1 {
		return foreign("%.60q is not a JSON object with a version", value)
	}
	if head.Version > Version {
		return fmt.Errorf("%w: its format is version %d, and this one reads up to %d", ErrNewer, head.Version, Version)
	}
	if err := json.Unmarshal(value, record); err != nil {
		return foreign("%v", err)
	}
	return nil
}
