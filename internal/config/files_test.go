package config

import (
	"testing"
	"time"
)

func TestFileSettings(t *testing.T) {
	c := mustParse(t, head+`listen: 9187
defaults: {split: {by: day, every: Month}, merge: {keep: 1d}, max_delete: 12.5 %}
tables:
  - {name: A, source: a, merge: {row_key: id}}
  - {name: B, source: b, split: off, max_delete: off}
  - {name: B_2, source: b, split: {every: year}, max_delete: 0%}
`, needAll)
	a, b, b2 := c.Tables[0], c.Tables[1], c.Tables[2]
	if c.Listen != "127.0.0.1:9187" ||
		a.Split != (Split{"day", EveryMonth}) || len(a.Merge.RowKey) != 1 || a.Merge.Keep != 24*time.Hour || a.MaxDelete != 12.5 ||
		b.Split.By != "" || b.Merge.RowKey != nil || b.MaxDelete >= 0 ||
		b2.Split != (Split{"day", EveryYear}) || b2.MaxDelete != 0 {
		t.Errorf("got %+v", c)
	}
	refused(t, minimal+"    split: {every: day}", 6, `"by" is missing`)
	refused(t, minimal+"    merge: {keep: 1d}", 6, `"row_key" is missing`)
	refused(t, minimal+"    max_delete: 50", 6, "with the sign")
	refused(t, minimal+"listen: http://localhost:80", 6, "an address")
	refused(t, minimal+"    split: {by: d}\n  - {name: t_lines, source: l}", 7, "among the segments T_*.qvd")
	refused(t, minimal+"  - {name: T.Changes, source: l}", 6, "kept for a file of table T")
}
