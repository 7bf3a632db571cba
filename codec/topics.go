package codec

import (
	"fmt"
	"strings"
)

// Topics names the three topics of one table.
type Topics struct {
	Keys       string // the impacted keys, batch after batch
	State      string // compacted: each object's last-known rows
	Checkpoint string // compacted: the latest whole batch
}

// TopicsOf returns a table's topics. Each byte of the name other than an ASCII letter, a digit or
// an underscore is written as a hyphen and two hex digits, so that two tables never share a topic,
// even though Kafka confuses dots with underscores.
func TopicsOf(prefix, table string) Topics {
	var name strings.Builder
	name.WriteString(prefix + ".")
	for _, b := range []byte(table) {
		if b == '_' || '0' <= b && b <= '9' || 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z' {
			name.WriteByte(b)
		} else {
			fmt.Fprintf(&name, "-%02X", b)
		}
	}
	base := name.String()
	return Topics{Keys: base + ".keys", State: base + ".state", Checkpoint: base + ".checkpoint"}
}
