package qvd

import "encoding/binary"

// A packer is one worker's buffers for turning a source's records into the new file's.
type packer struct {
	chunk
	out  []byte
	word [maxTileRows]uint64 // one word of each record of a tile
}

func (w *packer) pack(p *part, l *layout, words [][]int) error {
	records, live := p.source.live(&w.chunk)
	out := resize(w.out, live*l.recordSize+slack)
	for row, tile := 0, p.tileRows(); row < live; row += tile {
		word := w.word[:min(tile, live-row)]
		// The last word goes first: when it is short, storing all 64 bits
		// runs into the next record, which then overwrites them.
		for i := len(words) - 1; i >= 0; i-- {
			clear(word)
			for _, field := range words[i] {
				n := &p.fields[field]
				if !packField(word, 1<<(l.fields[field].bit%64), n.recode, n.bitField, records[row*p.size:], p.size) {
					return n.badCode()
				}
			}
			storeWords(out[row*l.recordSize+8*i:], l.recordSize, word)
		}
	}
	w.out = out[:live*l.recordSize]
	return nil
}

// packField is kept apart so that its loop has the registers to itself.
//
//go:noinline
func packField(word []uint64, scale uint64, recode []uint32, field bitField, records []byte, size int) bool {
	start, at := field.start(records, size, len(word)), 0
	for i := range word {
		code := field.codeAt(start, at)
		if code >= uint64(len(recode)) {
			return false
		}
		word[i] |= uint64(recode[code]) * scale
		at += size
	}
	return true
}

//go:noinline
func storeWords(out []byte, size int, words []uint64) {
	at := 0
	for _, word := range words {
		binary.LittleEndian.PutUint64(out[at:at+8], word)
		at += size
	}
}
