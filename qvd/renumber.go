package qvd

import (
	"cmp"
	"slices"
)

// A numbering takes the symbols that a source's live rows use for one field,
// in order of first appearance, and gives each its place in the new file.
type numbering struct {
	*column
	order []uint32 // ids of the symbols that this source brings
	// base counts the symbols of the new file that precede them.
	base int
	// places holds, per identity, the symbol's number in the new file + 1.
	places    []uint32
	hasNull   bool
	respelled []float64
	// recode maps this source's codes to the new file's.
	recode []uint32
}

func newNumberings(s *source) []numbering {
	numberings := make([]numbering, len(s.columns))
	for i := range numberings {
		c := &s.columns[i]
		numberings[i] = numbering{column: c, places: make([]uint32, c.len()), order: make([]uint32, 0, c.len())}
	}
	return numberings
}

// meet takes codes in the order of the rows. Repeats change nothing.
func (n *numbering) meet(codes []uint32) {
	for _, code := range codes {
		id, ok := n.id(int(code))
		if !ok {
			n.hasNull = true
			continue
		}
		switch place := &n.places[n.identity(id)]; {
		case *place == 0:
			n.order = append(n.order, id)
			*place = uint32(n.base + len(n.order))
		case n.aliases != nil && int(*place) > n.base && n.order[int(*place)-n.base-1] != id:
			n.respelled = append(n.respelled, n.at(id).number())
		}
	}
}

// follow places the values that the surviving old rows hold too. Old symbols
// that no such row uses play no part, so they cannot lend their spelling.
func (n *numbering) follow(old *numbering) {
	n.base = len(old.order)
	if n.len() == 0 {
		return
	}
	for i, id := range old.order {
		sym := old.at(id)
		if identity, ok := n.find(sym); ok {
			n.places[identity] = uint32(i + 1)
			if sym[0] != hasText && string(sym) != string(n.at(identity)) {
				n.respelled = append(n.respelled, sym.number())
			}
		}
	}
}

// finish builds recode, now that it is known whether the new field holds a NULL.
func (n *numbering) finish(bias int) {
	n.recode = make([]uint32, n.codes())
	for code := range n.recode {
		if id, ok := n.id(code); ok {
			if place := n.places[n.identity(id)]; place != 0 {
				n.recode[code] = uint32(int(place) - 1 - bias)
			}
		}
	}
	n.places = nil
}

// spellings lists the numbers that had more than one spelling, by field and number.
func spellings(old, added []numbering) []Spelling {
	var all []Spelling
	for i := range added {
		numbers := added[i].respelled
		for id := range added[i].aliases {
			numbers = append(numbers, added[i].at(id).number())
		}
		if old != nil {
			numbers = append(numbers, old[i].respelled...)
		}
		slices.SortFunc(numbers, cmp.Compare)
		for _, number := range slices.Compact(numbers) {
			all = append(all, Spelling{Field: i, Number: number})
		}
	}
	return all
}

// A scanner is one worker's share of the search for first appearances. It
// reports a code only the first time it sees it, which leaves little for the
// serial step: a worker's chunks come in rising order, so no first appearance
// is lost.
type scanner struct {
	chunk
	seen  []bitset
	fresh [][]uint32 // per field, the codes first seen in this chunk
	live  int
	hits  []hit
}

func (w *scanner) scan(s *source) error {
	if w.seen == nil {
		w.seen, w.fresh = make([]bitset, len(s.columns)), make([][]uint32, len(s.columns))
		for i := range s.columns {
			w.seen[i] = newBitset(s.columns[i].codes())
		}
	}
	for i := range w.fresh {
		w.fresh[i] = w.fresh[i][:0]
	}
	var records []byte
	records, w.live = s.live(&w.chunk)
	for row, tile := 0, s.tileRows(); row < w.live; row += tile {
		for i := range s.columns {
			c := &s.columns[i]
			var ok bool
			w.fresh[i], ok = scanField(w.fresh[i], w.seen[i], c, records[row*s.size:], s.size, min(tile, w.live-row))
			if !ok {
				return c.badCode()
			}
		}
	}
	return nil
}

func scanField(fresh []uint32, seen bitset, c *column, records []byte, size, rows int) ([]uint32, bool) {
	field, codes := c.bitField, uint64(c.codes())
	for row := range rows {
		code := field.code(records, row*size)
		if code >= codes {
			return nil, false
		}
		if bit := uint64(1) << (code & 63); seen[code>>6]&bit == 0 {
			seen[code>>6] |= bit
			fresh = append(fresh, uint32(code))
		}
	}
	return fresh, true
}

// A part is a source on its way into the new file.
type part struct {
	*source
	fields []numbering
	live   int
}

func newPart(s *source) *part { return &part{source: s, fields: newNumberings(s)} }

func (p *part) meet(w *scanner) {
	p.live += w.live
	for i := range p.fields {
		p.fields[i].meet(w.fresh[i])
	}
}

// number reads every row to number the symbols.
func (p *part) number() error {
	return inOrder(p.chunks(), func(w *scanner, i int) error {
		if err := p.load(&w.chunk, i); err != nil {
			return err
		}
		return w.scan(p.source)
	}, func(w *scanner, _ int) error {
		p.meet(w)
		return nil
	})
}
