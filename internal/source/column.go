package source

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/qvdelta/qvdelta/codec"
)

const moneyOID = 790

var kinds = map[uint32]codec.Kind{
	pgtype.Int2OID: codec.KindInteger, pgtype.Int4OID: codec.KindInteger, pgtype.Int8OID: codec.KindInteger,
	pgtype.NumericOID: codec.KindNumeric, moneyOID: codec.KindMoney,
	pgtype.Float4OID: codec.KindFloat, pgtype.Float8OID: codec.KindFloat,
	pgtype.BoolOID: codec.KindBoolean, pgtype.DateOID: codec.KindDate,
	pgtype.TimestampOID: codec.KindTimestamp, pgtype.TimestamptzOID: codec.KindTimestampTZ,
	pgtype.TimeOID: codec.KindTime, pgtype.IntervalOID: codec.KindInterval,
}

// column is a column of the source, and the SQL that goes with its type.
type column struct {
	codec.Column
	alias    string // its name in Source.from
	typeOID  uint32 // of the base type, for a domain
	baseType string // as SQL, without length or scale
	isKey    bool
	// The table or view that it comes from unchanged, and its number there. Else both are 0.
	relation uint32
	number   int32

	// comparable: the type's own equality, which an index serves, holds for all values of one text.
	// loose: it also holds for values whose texts differ.
	comparable, loose         bool
	collatable, deterministic bool
}

func (s *Source) describeColumns(ctx context.Context) ([]*column, error) {
	statement, err := s.conn.PgConn().Prepare(ctx, "", "SELECT * FROM "+s.origin(), nil)
	if err != nil {
		return nil, err
	}
	if len(statement.Fields) == 0 {
		return nil, fmt.Errorf("%s has no columns", s)
	}
	columns := make([]*column, len(statement.Fields))
	types, modifiers := make([]uint32, len(columns)), make([]int32, len(columns))
	for i, field := range statement.Fields {
		if slices.ContainsFunc(columns[:i], func(c *column) bool { return c.Name == field.Name }) {
			return nil, fmt.Errorf("%s has two columns named %q; rename one with AS", s, field.Name)
		}
		columns[i] = newColumn(i, field.Name, field.DataTypeOID, field.TypeModifier)
		columns[i].relation, columns[i].number = field.TableOID, int32(field.TableAttributeNumber)
		types[i], modifiers[i] = field.DataTypeOID, field.TypeModifier
	}
	rows, _ := s.conn.Query(ctx, `
		SELECT format_type(t.oid, asked.modifier), format_type(t.oid, -1), t.typcollation <> 0,
		       t.typtype = 'e' AND has_schema_privilege(t.typnamespace, 'USAGE'),
		       t.typname = 'citext' AND t.typtype = 'b' AND has_schema_privilege(t.typnamespace, 'USAGE')
		FROM unnest($1::oid[], $2::int[]) WITH ORDINALITY asked(oid, modifier, place) JOIN pg_type t USING (oid)
		ORDER BY place`, types, modifiers)
	next := 0
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (*column, error) {
		c, enum, citext := columns[next], false, false
		next++
		err := row.Scan(&c.Type, &c.baseType, &c.collatable, &enum, &citext)
		c.comparable, c.loose = c.comparable || enum || citext, c.loose || citext
		return c, err
	})
}

func newColumn(place int, name string, typeOID uint32, modifier int32) *column {
	c := &column{Column: codec.Column{Name: name, Kind: kinds[typeOID]}, alias: fmt.Sprintf("c%d", place), typeOID: typeOID}
	if c.comparable = c.Kind != ""; !c.comparable {
		c.Kind = codec.KindText
		c.comparable = slices.Contains([]uint32{pgtype.TextOID, pgtype.VarcharOID, pgtype.BPCharOID, pgtype.UUIDOID, pgtype.ByteaOID}, typeOID)
	}
	c.loose = c.Kind == codec.KindInterval // 1 day equals 24:00:00
	if c.Kind == codec.KindNumeric && modifier >= 4 {
		// The scale is the low 11 bits, with their sign, after a header of 4.
		c.Scale = new(max(0, int((modifier-4)&0x7ff^1024)-1024))
	}
	return c
}

// value is what is published. A key column is published as it stands in the key.
func (c *column) value() string {
	switch {
	case c.isKey:
		return c.text(c.alias)
	case c.typeOID == pgtype.BPCharOID:
		return c.alias + "::text"
	case c.Kind == codec.KindMoney:
		return c.alias + "::numeric"
	}
	return c.alias
}

// text is the canonical text of a key's value: one for 1.0 and 1.00, one for 0 and -0.
func (c *column) text(value string) string {
	switch {
	case !c.comparable: // a cast to text does not always print as the type does, nor IS NULL see a row of NULLs
		value = fmt.Sprintf("CASE num_nulls(%[1]s) WHEN 0 THEN format('%%s', %[1]s) END", value)
	case c.Kind == codec.KindNumeric && c.Scale == nil:
		value = "trim_scale(" + value + ")"
	case c.Kind == codec.KindFloat:
		value += " + 0::" + c.baseType
	case c.Kind == codec.KindMoney:
		value += "::numeric"
	case c.Kind == codec.KindBoolean:
		value = "left(" + value + "::text, 1)"
	}
	return "(" + value + `)::text COLLATE "C"`
}

// exact reports whether two values are equal exactly when their canonical texts are.
func (c *column) exact() bool { return c.comparable && !c.loose && (!c.collatable || c.deterministic) }

// identity is what rows are grouped and sorted by: the column itself wherever that is right, so
// that an index can serve.
func (c *column) identity() string {
	if c.exact() {
		return c.alias
	}
	return c.text(c.alias)
}

// match returns the two sides of a comparison with a key's text. It may find too much, never too little.
func (c *column) match(text string) (left, right string) {
	if c.comparable {
		return c.alias, text + "::" + c.baseType
	}
	return c.text(c.alias), text
}
