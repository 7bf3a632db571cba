package codec

import (
	"bytes"
	"strconv"
)

// AppendKey appends a business key in its one canonical form: a JSON array with a string, or null,
// for each key column, as in ["CMD-1024"]. A nil part is NULL.
func AppendKey(dst []byte, parts [][]byte) []byte {
	return appendRow(dst, parts)
}

// ParseKey returns the parts of a business key. They may share key's memory.
func ParseKey(key []byte) ([][]byte, error) {
	parts, size, err := scanRow(nil, key)
	if err != nil || size != len(key) {
		return nil, foreign("its key %.60q is not a JSON array of strings and nulls", key)
	}
	return parts, nil
}

// ChunkKey returns the Kafka key of one record of an object's state: the business key itself for
// chunk 0, and the key, "#" and the number for the others.
func ChunkKey(key []byte, chunk int) []byte {
	if chunk == 0 {
		return key
	}
	return strconv.AppendInt(append(key[:len(key):len(key)], '#'), int64(chunk), 10)
}

// SplitChunkKey is the reverse of [ChunkKey].
func SplitChunkKey(recordKey []byte) (key []byte, chunk int, err error) {
	end := bytes.LastIndexByte(recordKey, ']') + 1
	if end == 0 || recordKey[0] != '[' {
		return nil, 0, foreign("its key %.60q is not a JSON array", recordKey)
	}
	key, rest := recordKey[:end], recordKey[end:]
	if len(rest) == 0 {
		return key, 0, nil
	}
	chunk, err = strconv.Atoi(string(rest[1:]))
	if err != nil || chunk < 1 || !bytes.Equal(ChunkKey(key, chunk), recordKey) {
		return nil, 0, foreign("its key %.60q does not end with a chunk number", recordKey)
	}
	return key, chunk, nil
}
