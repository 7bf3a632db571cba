package qvd

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
)

// buildNumber is the build of Qlik whose header this one copies.
const buildNumber = 50689

var formatTypes = []string{
	"UNKNOWN", "ASCII", "INTEGER", "REAL", "FIX", "MONEY", "DATE", "TIME", "TIMESTAMP", "INTERVAL",
}

func checkHeader(h Header) error {
	switch {
	case len(h.Fields) == 0:
		return errors.New("a QVD needs at least one field")
	case len(h.Fields) > MaxFields:
		return tooLarge("fields", MaxFields)
	case h.Created.UTC().Year() < 1 || h.Created.UTC().Year() > 9999:
		return fmt.Errorf("the creation time %v is outside the years 1 to 9999", h.Created)
	}
	if err := checkXML(h.Table, h.Creator, h.Comment); err != nil {
		return fmt.Errorf("table name, creator or comment: %w", err)
	}
	names := make(map[string]bool, len(h.Fields))
	for i, f := range h.Fields {
		switch {
		case f.Name == "":
			return fmt.Errorf("field %d has no name", i+1)
		case names[f.Name]:
			return fmt.Errorf("two fields are named %q; rename one", f.Name)
		case !knownFormatType(f.Format.Type):
			return fmt.Errorf("field %q: the format type %q is not one of %s",
				f.Name, f.Format.Type, strings.Join(formatTypes, ", "))
		}
		names[f.Name] = true
		if err := checkXML(f.Name, f.Comment, f.Format.Pattern, f.Format.Decimal, f.Format.Thousands); err != nil {
			return fmt.Errorf("field %q: %w", f.Name, err)
		}
	}
	for i, l := range h.Lineage {
		if isSeal(l) {
			return fmt.Errorf("lineage entry %d: %q and %q are reserved for the checksum", i+1, sealDiscriminator, sealName)
		}
		if err := checkXML(l.Discriminator, l.Statement); err != nil {
			return fmt.Errorf("lineage entry %d: %w", i+1, err)
		}
	}
	return nil
}

// knownFormatType also lets through the numbers that old versions of Qlik wrote.
func knownFormatType(name string) bool {
	return slices.Contains(formatTypes, name) || len(name) <= 2 && strings.Trim(name, "0123456789") == ""
}

func checkXML(texts ...string) error {
	for _, text := range texts {
		if !utf8.ValidString(text) {
			return errors.New("a QVD header cannot hold text that is not valid UTF-8")
		}
		for _, r := range text {
			if r < ' ' && r != '\t' && r != '\n' && r != '\r' || r == 0xFFFE || r == 0xFFFF {
				return fmt.Errorf("a QVD header cannot hold the character %U; remove it", r)
			}
		}
	}
	return nil
}

// An XML parser would turn a bare CR into LF.
var xmlEscaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "\r", "&#13;")

// xmlWriter spells XML as Qlik does, which encoding/xml cannot be made to.
type xmlWriter struct {
	b     []byte
	depth int
}

func (x *xmlWriter) line(format string, args ...any) {
	x.b = append(x.b, strings.Repeat(" ", 1+2*x.depth)...)
	x.b = append(fmt.Appendf(x.b, format, args...), "\r\n"...)
}

func (x *xmlWriter) leaf(name string, value any) {
	x.line("<%s>%s</%[1]s>", name, xmlEscaper.Replace(fmt.Sprint(value)))
}

func (x *xmlWriter) element(name string, children func()) {
	x.line("<%s>", name)
	x.depth++
	children()
	x.depth--
	x.line("</%s>", name)
}

// formatHeader returns the header with its NUL, and where the checksum's digits go.
func formatHeader(h Header, l *layout) (header []byte, digitsAt int) {
	if h.Created.IsZero() {
		h.Created = time.Now()
	}
	created := h.Created.UTC().Format(time.DateTime)
	x := &xmlWriter{b: []byte(`<?xml version="1.0" encoding="UTF-8" standalone="yes"?>` + "\r\n")}
	x.element("QvdTableHeader", func() {
		x.leaf("QvBuildNo", buildNumber)
		x.leaf("CreatorDoc", h.Creator)
		x.leaf("CreateUtcTime", created)
		x.leaf("SourceCreateUtcTime", "")
		x.leaf("SourceFileUtcTime", "")
		x.leaf("SourceFileSize", -1)
		x.leaf("StaleUtcTime", "")
		x.leaf("TableName", h.Table)
		x.element("Fields", func() {
			for i, f := range h.Fields {
				x.element("QvdFieldHeader", func() { x.field(f, l.fields[i]) })
			}
		})
		x.leaf("Compression", "")
		x.leaf("RecordByteSize", l.recordSize)
		x.leaf("NoOfRecords", l.rows)
		x.leaf("Offset", l.indexOffset)
		x.leaf("Length", l.indexLength())
		x.element("Lineage", func() {
			for _, entry := range append(slices.Clip(h.Lineage), blankSeal(created, h.Creator)) {
				x.element("LineageInfo", func() {
					x.leaf("Discriminator", entry.Discriminator)
					x.leaf("Statement", entry.Statement)
				})
			}
		})
		x.leaf("Comment", h.Comment)
		x.leaf("EncryptionInfo", "")
		x.leaf("TableTags", "")
		x.leaf("ProfilingData", "")
	})
	return append(x.b, 0), digitsOffset(x.b)
}

func (x *xmlWriter) field(f Field, l fieldLayout) {
	x.leaf("FieldName", f.Name)
	x.leaf("BitOffset", l.bit)
	x.leaf("BitWidth", l.width)
	x.leaf("Bias", l.bias)
	x.element("NumberFormat", func() { x.format(f.Format) })
	x.leaf("NoOfSymbols", l.symbols)
	x.leaf("Offset", l.offset)
	x.leaf("Length", l.length)
	x.leaf("Comment", f.Comment)
	if len(f.Tags) == 0 {
		x.leaf("Tags", "")
		return
	}
	x.element("Tags", func() {
		for _, tag := range f.Tags {
			x.leaf("String", tag)
		}
	})
}

func (x *xmlWriter) format(f Format) {
	if f.Type == "" || f.Type == "0" {
		f.Type = "UNKNOWN"
	}
	useThousands := 0
	if f.UseThousands {
		useThousands = 1
	}
	x.leaf("Type", f.Type)
	x.leaf("nDec", f.Decimals)
	x.leaf("UseThou", useThousands)
	x.leaf("Fmt", f.Pattern)
	x.leaf("Dec", f.Decimal)
	x.leaf("Thou", f.Thousands)
}
