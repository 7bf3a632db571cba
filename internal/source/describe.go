package source

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/qvdelta/qvdelta/codec"
	"github.com/qvdelta/qvdelta/internal/config"
	"github.com/qvdelta/qvdelta/internal/names"
	"github.com/qvdelta/qvdelta/internal/postgres"
)

// Source is a table's source as one transaction sees it.
type Source struct {
	Relation Relation
	Identity codec.Source
	Schema   codec.Schema
	// Fingerprint changes with what is published, and with whatever can change a value's text
	// without a new row version. A stream has one fingerprint.
	Fingerprint string
	// Versioned is true when objects are probed by their rows' versions.
	Versioned bool

	conn       *pgx.Conn
	table      config.Table
	published  []*column
	key        []*column
	indicators []*column
}

// Describe reads the source's columns and checks the table's settings against them. It needs an
// open transaction, in which the source is then read.
func Describe(ctx context.Context, conn *pgx.Conn, table config.Table) (*Source, error) {
	relation, err := Resolve(ctx, conn, table)
	if err != nil {
		return nil, err
	}
	s := &Source{Relation: relation, conn: conn, table: table}
	all, err := s.describeColumns(ctx)
	if err != nil {
		return nil, s.Explain(err)
	}
	if err := s.choose(ctx, all); err != nil {
		return nil, err
	}
	if err := s.touch(ctx); err != nil {
		return nil, s.Explain(err)
	}
	for _, c := range s.published {
		s.Schema.Columns = append(s.Schema.Columns, c.Column)
	}
	for _, c := range s.key {
		s.Schema.Key = append(s.Schema.Key, c.Name)
	}
	if err := s.identify(ctx); err != nil {
		return nil, err
	}
	return s, s.addComments(ctx) // after the fingerprint, so that a new comment starts no stream
}

// choose applies the columns, key and indicators settings.
func (s *Source) choose(ctx context.Context, all []*column) (err error) {
	if s.published = all; len(s.table.Columns) > 0 {
		if s.published, err = s.pick("column", s.table.Columns, all); err != nil {
			return err
		}
	}
	key := s.table.Key
	if len(key) == 0 {
		if key, err = s.primaryKey(ctx); err != nil {
			return err
		}
	}
	if s.key, err = s.pick("key column", key, all); err != nil {
		return err
	}
	for _, c := range s.key {
		if c.isKey = true; !slices.Contains(s.published, c) {
			return fmt.Errorf("key column %q is not published; add it to columns", c.Name)
		}
	}
	if s.indicators, err = s.pick("indicator", s.table.Indicators, all); err != nil {
		return err
	}
	for _, c := range s.indicators {
		if !slices.Contains([]codec.Kind{codec.KindInteger, codec.KindNumeric, codec.KindMoney, codec.KindFloat, codec.KindInterval}, c.Kind) {
			return fmt.Errorf("indicator %q is of type %s, which has no sum; take it out of indicators", c.Name, c.Type)
		}
	}
	return nil
}

func (s *Source) pick(what string, wanted []string, all []*column) ([]*column, error) {
	among := make([]string, len(all))
	for i, c := range all {
		among[i] = c.Name
	}
	var picked []*column
	for _, name := range wanted {
		i, err := names.Find(name, among)
		if err != nil {
			return nil, fmt.Errorf("in %s, %s %w", s, what, err)
		}
		if slices.Contains(picked, all[i]) {
			return nil, fmt.Errorf("%s %q is listed twice; list it once", what, name)
		}
		picked = append(picked, all[i])
	}
	return picked, nil
}

func (s *Source) primaryKey(ctx context.Context) ([]string, error) {
	rows, _ := s.conn.Query(ctx, `
		SELECT a.attname::text
		FROM pg_constraint c, unnest(c.conkey) WITH ORDINALITY k(attnum, place), pg_attribute a
		WHERE c.conrelid = $1 AND c.contype = 'p' AND a.attrelid = c.conrelid AND a.attnum = k.attnum
		ORDER BY k.place`, s.Relation.OID)
	key, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if err == nil && len(key) == 0 {
		err = fmt.Errorf("%s has no primary key; name the columns that identify a business object in the key setting", s)
	}
	return key, err
}

// touch tries the rights and the where setting without reading a row, and learns which keys have a
// collation under which equal means identical.
func (s *Source) touch(ctx context.Context) error {
	asked, answers := []string{"1"}, []any{nil}
	for _, c := range s.key {
		if c.collatable && c.comparable {
			asked = append(asked, fmt.Sprintf(
				"coalesce((SELECT collisdeterministic FROM pg_collation WHERE oid = to_regcollation(pg_collation_for(%s))), false)", c.alias))
			answers = append(answers, &c.deterministic)
		}
	}
	sql := fmt.Sprintf("SELECT %s FROM (SELECT) one LEFT JOIN (SELECT * FROM %s LIMIT 0) none ON true", strings.Join(asked, ", "), s.from())
	return s.conn.QueryRow(ctx, sql).Scan(answers...)
}

// identify fills in Identity, Fingerprint and Versioned.
func (s *Source) identify(ctx context.Context) error {
	var types []uint32
	var used []string
	for _, c := range s.published {
		types, used = append(types, c.typeOID), append(used, c.Name)
	}
	var shape []string
	var printsNames, stored bool
	err := s.conn.QueryRow(ctx, `
		WITH RECURSIVE types(oid) AS (
			SELECT unnest($1::oid[])
			UNION
			SELECT part.oid FROM types JOIN pg_type t USING (oid), LATERAL (
				SELECT t.typbasetype UNION ALL SELECT t.typelem
				UNION ALL SELECT rngsubtype FROM pg_range WHERE t.oid IN (rngtypid, rngmultitypid)
				UNION ALL SELECT atttypid FROM pg_attribute WHERE attrelid = t.typrelid AND attnum > 0
			) part(oid) WHERE part.oid <> 0
		), tree(oid) AS (
			SELECT $2::oid UNION SELECT inhrelid FROM pg_inherits JOIN tree ON inhparent = tree.oid
		), shape(line) AS (
			SELECT format('%s %s %s', enumtypid::regtype, enumsortorder, enumlabel)
			FROM pg_enum WHERE enumtypid IN (TABLE types)
			UNION ALL
			SELECT format('%s %s %s', t.oid::regtype, attnum, atttypid::regtype)
			FROM pg_type t JOIN pg_attribute ON attrelid = typrelid AND attnum > 0 WHERE t.oid IN (TABLE types)
			UNION ALL
			SELECT format('%s %s %s', attname, attnum, pg_get_expr(adbin, adrelid))
			FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum) AND attgenerated <> ''
			WHERE attrelid = $2 AND attname = ANY ($3::text[])
		)
		SELECT (SELECT system_identifier::text FROM pg_control_system()), current_database()::text,
		       ARRAY(SELECT line FROM shape ORDER BY line COLLATE "C"),
		       EXISTS (SELECT FROM pg_type WHERE oid IN (TABLE types) AND oid < 16384 AND typname ~ '^(reg|aclitem)'),
		       coalesce((SELECT bool_and(relkind = 'p' OR relkind IN ('r', 'm') AND relam = (SELECT oid FROM pg_am WHERE amname = 'heap'))
		                 FROM pg_class WHERE oid IN (TABLE tree)), false)`,
		types, s.Relation.OID, used).Scan(&s.Identity.Cluster, &s.Identity.Database, &shape, &printsNames, &stored)
	if postgres.Code(err) == postgres.CodePrivilege {
		return fmt.Errorf("cannot tell which database this is: %w; run: GRANT EXECUTE ON FUNCTION pg_control_system() TO %s", err, s.role())
	}
	if err != nil {
		return err
	}
	s.Identity.Relation = s.Relation.Name
	// A regclass prints a name that can change under it.
	s.Versioned = stored && s.Relation.whole && !printsNames && len(s.indicators) == 0

	text, err := json.Marshal([]any{s.Relation.Name, s.table.Query, s.table.Where, s.Schema, shape})
	s.Fingerprint = fmt.Sprintf("%.12x", sha256.Sum256(text))
	return err
}

func (s *Source) String() string {
	if s.Relation.Name == "" {
		return "the query"
	}
	return s.Relation.Name
}

func (s *Source) role() string { return postgres.Quote(s.conn.Config().User) }

// Explain adds the next step to an error from reading the source.
func (s *Source) Explain(err error) error {
	code := postgres.Code(err)
	switch {
	case code == "" || errors.Is(err, context.Canceled):
		return err
	case code == postgres.CodePrivilege && strings.Contains(err.Error(), "row-level security"):
		return fmt.Errorf("cannot read %s: %w; hidden rows would look deleted, so run: ALTER ROLE %s BYPASSRLS", s, err, s.role())
	case code == postgres.CodePrivilege && s.Relation.Name != "" && !s.Relation.whole:
		return fmt.Errorf("cannot read %s: %w; run: GRANT SELECT ON %s TO %s", s, err, s, s.role())
	case code == postgres.CodePrivilege:
		return fmt.Errorf("cannot read %s: %w; grant that right to %s", s, err, s.role())
	case strings.HasPrefix(code, "42") || strings.HasPrefix(code, "22") || code == "0A000":
		return fmt.Errorf("cannot read %s: %w; check the table's where or query, in which a name without a schema means public", s, err)
	}
	return fmt.Errorf("cannot read %s: %w", s, err)
}
