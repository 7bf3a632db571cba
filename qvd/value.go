package qvd

import "time"

// Kind says which parts of a Value are set.
type Kind uint8

// The kinds of value.
const (
	Null   Kind = iota
	Number      // only Value.Number
	Text        // only Value.Text
	Dual        // a number and its spelling
)

// Value is one cell. The zero Value is NULL.
type Value struct {
	Kind   Kind
	Number float64
	Text   string
}

// Format tells Qlik how to show a field's numbers.
type Format struct {
	// Type is UNKNOWN (the default), ASCII, INTEGER, REAL, FIX, MONEY, DATE,
	// TIME, TIMESTAMP or INTERVAL. Old versions of Qlik wrote a digit.
	Type                        string
	Decimals                    int
	UseThousands                bool
	Pattern, Decimal, Thousands string
}

// Field describes a column.
type Field struct {
	Name, Comment string
	Format        Format
	// Tags is ignored when writing: tags follow from the values and Format.Type.
	Tags []string
}

// Lineage is free text about where the rows came from.
type Lineage struct{ Discriminator, Statement string }

// Header is what a file says about its table.
type Header struct {
	Table, Creator, Comment string
	// Created is stored in UTC, to the second. When writing, zero means now.
	Created time.Time
	Fields  []Field
	Lineage []Lineage
}
