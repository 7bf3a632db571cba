package qvd

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"unicode/utf8"
)

// A dictionary gives an id to each distinct symbol of a field.
//
// Each spelling of a number keeps an id of its own, because which one is
// written depends on the rows that are still live at that time. The first of
// them is the identity of all.
type dictionary struct {
	symbols
	numbers wordMap           // number → identity
	spelled symbolSet         // texts, duals, and numbers first met as a dual
	aliases map[uint32]uint32 // later spelling → identity
	hasDual bool
	scratch []byte
}

func (d *dictionary) identity(id uint32) uint32 {
	if d.aliases != nil {
		if first, ok := d.aliases[id]; ok {
			return first
		}
	}
	return id
}

// find returns the identity of a symbol from another field or file.
func (d *dictionary) find(sym symbol) (uint32, bool) {
	if sym[0] == hasText {
		return d.spelled.get(&d.symbols, sym, hashSymbol(sym))
	}
	return d.numbers.get(numberKey(sym.number()))
}

func numberKey(number float64) uint64 {
	if number == 0 {
		return 0 // -0 too
	}
	return math.Float64bits(number)
}

func (d *dictionary) internNumber(number float64) (uint32, error) {
	key := numberKey(number)
	id, ok := d.numbers.get(key)
	switch {
	case ok && (!d.hasDual || d.at(id)[0]&hasText == 0):
		return id, nil
	case ok:
		return d.intern(hasNumber, number, nil)
	}
	if err := checkValue(number, nil); err != nil {
		return 0, err
	}
	d.scratch = appendSymbol(d.scratch[:0], hasNumber, number, nil)
	id = d.add(d.scratch)
	d.numbers.put(key, id)
	return id, nil
}

// intern looks a value up by its bytes. Bare numbers go through internNumber.
func (d *dictionary) intern(parts byte, number float64, text []byte) (uint32, error) {
	d.scratch = appendSymbol(d.scratch[:0], parts, number, text)
	hash := hashSymbol(d.scratch)
	if id, ok := d.spelled.get(&d.symbols, d.scratch, hash); ok {
		return id, nil
	}
	if err := checkValue(number, text); err != nil {
		return 0, err
	}
	id := d.add(d.scratch)
	d.spelled.put(hash, id)
	if parts&hasNumber == 0 {
		return id, nil
	}
	d.hasDual = true
	if first, ok := d.numbers.get(numberKey(number)); ok {
		if d.aliases == nil {
			d.aliases = map[uint32]uint32{}
		}
		d.aliases[id] = first
	} else {
		d.numbers.put(numberKey(number), id)
	}
	return id, nil
}

func (d *dictionary) internSymbol(sym symbol) (uint32, error) {
	if sym[0]&hasText == 0 {
		return d.internNumber(sym.number())
	}
	return d.intern(sym[0], sym.number(), sym.text())
}

func checkValue(number float64, text []byte) error {
	switch {
	case math.IsNaN(number) || math.IsInf(number, 0):
		return fmt.Errorf("a QVD cannot hold the number %v; store it as text", number)
	case bytes.IndexByte(text, 0) >= 0:
		return errors.New("a QVD cannot hold text with a NUL character")
	case !utf8.Valid(text):
		return errors.New("a QVD cannot hold text that is not valid UTF-8")
	}
	return nil
}
