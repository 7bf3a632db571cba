package qvd

import "math"

// content sums up the symbols of a field, which decide its tags.
type content struct{ numbers, fractions, texts, nonASCII bool }

func (c *content) add(sym symbol) {
	switch {
	case sym[0] == hasText:
		c.texts = true
		c.nonASCII = c.nonASCII || !isASCII(sym)
	case sym[0]&hasFloat != 0 && !c.fractions:
		c.numbers, c.fractions = true, sym.number() != math.Trunc(sym.number())
	default:
		c.numbers = true
	}
}

func isASCII(text []byte) bool {
	var all byte
	for _, b := range text {
		all |= b
	}
	return all < 0x80
}

func (c content) tags(formatType string) []string {
	switch {
	case c.numbers == c.texts: // mixed, or no symbol
		return nil
	case c.texts && c.nonASCII:
		return []string{"$text"}
	case c.texts:
		return []string{"$ascii", "$text"}
	case formatType == "TIMESTAMP", formatType == "DATE" && c.fractions:
		return []string{"$numeric", "$timestamp"}
	case formatType == "DATE":
		return []string{"$numeric", "$integer", "$timestamp", "$date"}
	case c.fractions:
		return []string{"$numeric"}
	}
	return []string{"$numeric", "$integer"}
}
