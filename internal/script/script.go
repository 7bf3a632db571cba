// Package script writes the Qlik load script for the configured tables.
package script

import (
	"cmp"
	_ "embed"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"text/template"

	"github.com/zeebo/xxh3"

	"github.com/qvdelta/qvdelta/internal/changelog"
	"github.com/qvdelta/qvdelta/internal/config"
	"github.com/qvdelta/qvdelta/internal/names"
	"github.com/qvdelta/qvdelta/internal/output"
)

//go:embed load.qvs
var text string

var (
	load = template.Must(template.New("").Funcs(template.FuncMap{"name": Name, "literal": Literal}).Parse(text))
	// Qlik expands $(…) everywhere, before it looks at quotes.
	unquotable = regexp.MustCompile(`\$\(|\pC`)
	notInWord  = regexp.MustCompile(`\W`)
)

// Name quotes a table, field or file name.
func Name(name string) string { return "[" + strings.ReplaceAll(name, "]", "]]") + "]" }

// Literal quotes a text.
func Literal(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

// Part is the script of one table.
type Part struct {
	Table  string `json:"table"`
	Script string `json:"script"`
}

// table is what the template needs.
type table struct {
	Name, Files, Manifest, Log string
	RowKey                     []string
	Last                       string // the variable that says how far the log was merged
	Partial                    bool   // the script serves partial reloads
}

// Parts returns each table's statements. folder is the output folder as Qlik names it, and is
// taken as script: it may hold variables.
func Parts(cfg *config.Config, folder string) ([]Part, error) {
	if folder != "" && !strings.ContainsAny(folder[len(folder)-1:], `/\`) {
		folder += "/"
	}
	in := func(path string) string { return folder + filepath.Base(path) }
	partial := cfg.Narrowed || slices.ContainsFunc(cfg.Tables, func(t config.Table) bool { return t.Merge.RowKey != nil })
	var parts []Part
	for _, t := range cfg.Tables {
		data := table{Name: t.Name, Files: in(output.Path("", t.Name)), Partial: partial}
		if t.Split.By != "" {
			data.Files, data.Manifest = in(output.SegmentPath("", t.Name, "*")), in(output.HeadPath("", t))
		}
		if t.Merge.RowKey != nil {
			data.Log, data.RowKey, data.Last = in(output.LogPath("", t.Name)), rowKey(cfg.Output, t), variable(t.Name)
		}
		for _, name := range append([]string{t.Name}, data.RowKey...) {
			if unquotable.MatchString(name) {
				return nil, fmt.Errorf("%s: a Qlik script cannot spell the name %q, which holds $( or a control character; choose another", t.Name, name)
			}
		}
		var script strings.Builder
		if err := load.Execute(&script, data); err != nil {
			return nil, err
		}
		parts = append(parts, Part{t.Name, strings.TrimSpace(script.String()) + "\n"})
	}
	return parts, nil
}

func variable(table string) string {
	if word := notInWord.ReplaceAllString(table, "_"); word != table {
		return fmt.Sprintf("vLast_%s_%06x", word, xxh3.HashString(table)>>40)
	}
	return "vLast_" + table
}

// rowKey names the fields of the row key. The settings may spell a column in another letter case
// than the database, and Qlik minds; the log, once there is one, tells which.
func rowKey(folder string, t config.Table) []string {
	var written []string
	if log, err := output.Look(output.LogPath(folder, t.Name)); err == nil {
		defer log.Close()
		if log.State == output.Ours && log.Position.Part == output.PartLog {
			for _, field := range log.File.Header().Fields[changelog.RowFields:] {
				written = append(written, field.Name)
			}
		}
	}
	key := slices.Clone(t.Merge.RowKey)
	for i, column := range key {
		switch t.FieldCase {
		case "upper":
			key[i] = strings.ToUpper(column)
		case "lower":
			key[i] = strings.ToLower(column)
		}
		for name, field := range t.Fields {
			if _, exact := t.Fields[column]; name == column || !exact && strings.EqualFold(name, column) {
				key[i] = cmp.Or(field.Name, key[i])
			}
		}
		if at, err := names.Find(key[i], written); err == nil {
			key[i] = written[at]
		}
	}
	return key
}
