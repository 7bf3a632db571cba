package rig

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/qvdelta/qvdelta/qvd"
)

// App does what the script of `qvdelta script` has Qlik do with a table and its change log. Qlik's
// help gives the rule of MERGE: for each key, the record with the highest sequence stays, unless it
// is a Delete.
type App struct {
	log, files string
	key        []int
	last       int64
	rows       map[string][]any
}

// NewApp takes the pattern of the table's files in a folder, and the fields of its row key.
func NewApp(folder, table, pattern string, key ...int) *App {
	return &App{log: filepath.Join(folder, table+".changes.qvd"), files: filepath.Join(folder, pattern), key: key, last: -1}
}

// Reload is a partial reload. It reports whether merging was enough.
func (a *App) Reload() (merged bool, err error) {
	log, err := qvd.Open(a.log)
	if err != nil {
		return false, err
	}
	defer log.Close()
	var since, end int64
	_, span, _ := strings.Cut(log.Header().Table, "/")
	if _, err := fmt.Sscanf(span, "%d/%d", &since, &end); err != nil || end > 99_999_999_999_999 {
		return false, fmt.Errorf("the log's table name %q has no span of 14 digits", log.Header().Table)
	}
	entries, err := appendRows(nil, log)
	if err != nil {
		return false, err
	}
	if merged = a.last == since || slices.ContainsFunc(entries, func(entry []any) bool { return entry[1] == float64(a.last) }); merged {
		err = a.merge(entries)
	} else {
		err = a.load()
	}
	if err == nil {
		a.last = end
	}
	return merged, err
}

func (a *App) merge(entries [][]any) error {
	previous := 0.0
	for _, entry := range entries {
		operation, sequence, row := entry[0], entry[1].(float64), entry[2:]
		if sequence <= previous {
			return fmt.Errorf("sequence %.0f follows %.0f", sequence, previous)
		}
		switch previous = sequence; {
		case int64(sequence) <= a.last:
		case operation == "Delete":
			delete(a.rows, a.keyOf(row))
		case operation == "Insert", operation == "Update":
			a.rows[a.keyOf(row)] = row
		default:
			return fmt.Errorf("the operation %v is unknown", operation)
		}
	}
	return nil
}

func (a *App) load() error {
	rows, err := readFiles(a.files)
	if err != nil {
		return err
	}
	a.rows = map[string][]any{}
	for _, row := range rows {
		a.rows[a.keyOf(row)] = row
	}
	return nil
}

func (a *App) keyOf(row []any) (key string) {
	for _, field := range a.key {
		key += fmt.Sprintf("%#v,", row[field])
	}
	return key
}

// Rows returns what the app holds.
func (a *App) Rows() []string { return lines(slices.Collect(maps.Values(a.rows))) }
