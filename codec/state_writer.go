package codec

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strconv"
	"sync"

	"github.com/klauspost/compress/zstd"
	"github.com/zeebo/xxh3"
)

const (
	// maxValueBytes leaves room for the key under Kafka's default limit of 1 MB a record.
	maxValueBytes = 512 << 10
	chunkBytes    = maxValueBytes / 4 * 3 // before base64
	maxChunks     = MaxObjectBytes/chunkBytes + 16
)

var compressor = sync.OnceValues(func() (*zstd.Encoder, error) {
	return zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithLowerEncoderMem(true))
})

// StateWriter makes the state records of one batch, one object at a time.
type StateWriter struct {
	value    []byte // the record so far; the digest's digits are filled in last
	digestAt int
	rowsAt   int
	rows     int64
	digest   Digest
}

// NewStateWriter returns a writer that is ready for the rows of a first object.
func NewStateWriter(stream string, batch int64, columns []string) *StateWriter {
	names := make([][]byte, len(columns))
	for i, name := range columns {
		names[i] = []byte(name)
	}
	w := &StateWriter{value: append(appendHead(nil, stream, batch), `,"digest":"`...)}
	w.digestAt = len(w.value)
	w.value = appendRow(append(w.value, `0000000000000000","columns":`...), names)
	w.value = append(w.value, `,"rows":[`...)
	w.rowsAt = len(w.value)
	return w
}

// AddRow adds a row to the object. A nil value is NULL.
func (w *StateWriter) AddRow(row [][]byte) error {
	if w.rows > 0 {
		w.value = append(w.value, ',')
	}
	start := len(w.value)
	w.value = appendRow(w.value, row)
	w.rows, w.digest = w.rows+1, w.digest+Digest(xxh3.Hash(w.value[start:]))
	if len(w.value)+len("]}") > MaxObjectBytes {
		return fmt.Errorf("%w: its rows take more than %d MiB", ErrTooLarge, MaxObjectBytes>>20)
	}
	return nil
}

// Sum returns the number of rows of the object so far, and their digest.
func (w *StateWriter) Sum() (rows int64, digest Digest) { return w.rows, w.digest }

// Reset starts the next object.
func (w *StateWriter) Reset() { w.value, w.rows, w.digest = w.value[:w.rowsAt], 0, 0 }

// Values returns the values of the object's records, to be sent in order to one partition, value i
// under ChunkKey(key, i). There is one, unless the object is too large for a record: it is then
// compressed and split.
func (w *StateWriter) Values() ([][]byte, error) {
	_, _ = w.digest.AppendText(w.value[:w.digestAt])
	whole := append(w.value, "]}"...) //nolint:gocritic // w.value stays open for more rows
	if len(whole) <= maxValueBytes {
		return [][]byte{slices.Clone(whole)}, nil
	}
	encoder, err := compressor()
	if err != nil {
		return nil, err
	}
	pieces := slices.Collect(slices.Chunk(encoder.EncodeAll(whole, nil), chunkBytes))
	for i, piece := range pieces {
		value := slices.Clone(w.value[:w.digestAt+16])
		value = strconv.AppendInt(append(value, `","chunk":`...), int64(i), 10)
		value = strconv.AppendInt(append(value, `,"chunks":`...), int64(len(pieces)), 10)
		value = base64.StdEncoding.AppendEncode(append(value, `,"zstd":"`...), piece)
		pieces[i] = append(value, `"}`...)
	}
	return pieces, nil
}
