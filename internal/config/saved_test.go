package config

import (
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

const accented = head + "tables:\n  - name: Été\n    query: |\n      SELECT '€',\n      \t2\n"

func saved(t *testing.T, e encoding.Encoding, text string) string {
	t.Helper()
	text, err := e.NewEncoder().String(text)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func TestEncodingsAndLineEnds(t *testing.T) {
	want := mustParse(t, accented, needAll)
	for _, e := range []encoding.Encoding{
		unicode.UTF8, unicode.UTF8BOM,
		unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM),
		unicode.UTF16(unicode.BigEndian, unicode.UseBOM), unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM),
	} {
		for _, end := range []string{"\n", "\r\n", "\r"} {
			got := mustParse(t, saved(t, e, strings.ReplaceAll(accented, "\n", end)), needAll)
			if diff := cmp.Diff(want, got, sameZone); diff != "" {
				t.Errorf("%v, %q: %s", e, end, diff)
			}
		}
	}
	refused(t, saved(t, charmap.Windows1252, accented), 4, "Windows-1252")
	refused(t, saved(t, utf32.UTF32(utf32.LittleEndian, utf32.UseBOM), accented), 0, "UTF-32")
}

func TestIndentation(t *testing.T) {
	refused(t, head+"tables:\n\t- name: T\n", 4, "tab")
	refused(t, minimal+"\tkey: k\n", 6, "tab")
	refused(t, minimal+"kafka:\n\u00a0\u00a0group: g\n", 7, "no-break space")
	mustParse(t, head+"tables:\n  - name:\tT\t# a comment\n    source: t\n", needAll)
}

func TestPastedFromAWebPage(t *testing.T) {
	refused(t, "```yaml\n"+minimal+"```\n", 1, "code fence")
	refused(t, "data:\u00a0d\n"+minimal, 1, "no-break space")
}

func TestJSONEscapes(t *testing.T) {
	c := mustParse(t, `{"tables": [{"name": "\u00c9\ud83d\ude00", "query": "1 \/ '\\ud83d\\ude00'"}]}`, 0)
	if got := c.Tables[0].Name + c.Tables[0].Query; got != `É😀1 / '\ud83d\ude00'` {
		t.Errorf("got %s", got)
	}
}

func TestPaths(t *testing.T) {
	t.Setenv("HOME", here(t, "home"))
	t.Setenv("USERPROFILE", here(t, "home"))
	for text, want := range map[string]string{`.\new\table`: "new/table", `'..\a b\'`: "../a b", `"a\\b"`: "a/b", `~\d`: "home/d"} {
		if got := mustParse(t, minimal+"data: "+text, needAll).Data; got != here(t, want) {
			t.Errorf("%s gives %s", text, got)
		}
	}
	for _, text := range []string{`"C:\new\table"`, `"C:\Users\me"`, `".\qvd"`, `"\\server\share"`, `".\Prod"`, `".\0"`} {
		refused(t, minimal+"data: "+text, 6, "single quotes")
	}
	refused(t, minimal+`data: '%APPDATA%\qvdelta'`, 6, "${NAME}")
}

func TestWindowsRoots(t *testing.T) {
	for _, root := range []string{`C:\new\qvd`, `d:/qvd`, `\\server\share\qvd`} {
		text := "database: host=h\noutput: " + root + "\n" + oneTable
		mustParse(t, text, NeedDatabase) // a producer may share the file of a consumer on Windows
		if runtime.GOOS != "windows" {
			refused(t, text, 2, "Windows drive or network path")
		} else if got := mustParse(t, text, needAll).Output; got != filepath.Clean(root) {
			t.Errorf("%s gives %s", root, got)
		}
	}
}
