package codec

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

func viaEncodingJSON(data []byte) (values [][]byte, err error) {
	var texts []any
	err = json.Unmarshal(data, &texts)
	return row(texts...), err
}

func TestRowsAgreeWithEncodingJSON(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"a", "null", `"`, `\`, "]", ",", "\n", "\x01", "\x7f", "é", "😀", "\u2028", "<", `\u0041`, "12345678"}
	for range 5000 {
		texts := make([]any, 1+random.IntN(4))
		for i := range texts {
			if random.IntN(5) > 0 {
				text := ""
				for range random.IntN(6) {
					text += pieces[random.IntN(len(pieces))]
				}
				texts[i] = text
			}
		}
		want, ours := row(texts...), AppendKey(nil, row(texts...))
		if got, err := viaEncodingJSON(ours); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("encoding/json reads %s as %q, %v", ours, got, err)
		}
		theirs, _ := json.Marshal(texts)
		for _, data := range [][]byte{ours, theirs} {
			if got, err := ParseKey(data); err != nil || !reflect.DeepEqual(got, want) {
				t.Fatalf("%s was read as %q, %v", data, got, err)
			}
		}
	}
}

func largeRows(seed byte) [][][]byte {
	noise := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(noise)
	return [][][]byte{row("k", hex.EncodeToString(noise))}
}

func TestChunks(t *testing.T) {
	key := []byte(`["k"]`)
	older, newer := stateValues(t, 1, largeRows(1)...), stateValues(t, 2, largeRows(2)...)
	if len(newer) < 3 {
		t.Fatalf("%d chunks", len(newer))
	}
	// Compaction took the first chunk of the older state, and a tombstone follows the newer.
	var reader StateReader
	var whole []int64
	read := func(chunk int, value []byte) {
		state, err := reader.Read(ChunkKey(key, chunk), value)
		if err != nil || len(value) > 1_000_000-MaxKeyBytes || state != nil && !reflect.DeepEqual(state.Rows, largeRows(2)) {
			t.Fatalf("chunk %d, of %d bytes: %v", chunk, len(value), err)
		}
		if state != nil {
			whole = append(whole, state.Batch)
		}
	}
	for i, value := range older[1:] {
		read(i+1, value)
	}
	read(0, older[0])
	for i, value := range newer[1:] { // chunks of two batches never join
		read(i+1, value)
	}
	for i, value := range newer {
		read(i, value)
	}
	read(len(newer), nil)
	if !reflect.DeepEqual(whole, []int64{2}) {
		t.Errorf("got the batches %v", whole)
	}
}

func TestUnreadableStates(t *testing.T) {
	good := string(stateValues(t, 1, row("k", "a"))[0])
	for _, c := range []struct {
		key, from, to string
		want          error
	}{
		{`["k"]`, good, "hello", ErrForeign},
		{`["k"]`, good, "", ErrForeign},
		{`["k"]`, `"v":1`, `"v":2`, ErrNewer},
		{`["k"]`, `"v":1,"stream":"s1"`, `"v":2,"stream":[]`, ErrNewer},
		{`["k"]`, `"a"`, `"b"`, ErrForeign},
		{`["k"]`, `,"a"`, ``, ErrForeign},
		{`["k"]`, `[["k","a"]]`, `[]`, ErrForeign},
		{`["k"]`, `"rows"`, `"chunks":99999999,"zstd":"AA==","rows"`, ErrForeign},
		{`["k"]`, `"rows"`, `"chunks":1,"zstd":"AAAAAAAA","rows"`, ErrForeign},
		{`k`, "", "", ErrForeign},
		{`["k"]#1`, "", "", ErrForeign},
		{`["k"]#01`, "", "", ErrForeign},
	} {
		var reader StateReader
		for range 2 { // the second time, after a good record has opened the quick path
			if _, err := reader.Read([]byte(c.key), []byte(strings.Replace(good, c.from, c.to, 1))); !errors.Is(err, c.want) {
				t.Errorf("%+v: got %v", c, err)
			}
			if _, err := reader.Read([]byte(`["k"]`), []byte(good)); err != nil {
				t.Fatal(err)
			}
		}
	}
}

func TestDecompressionIsBounded(t *testing.T) {
	encoder, _ := compressor()
	if _, err := decompress(encoder.EncodeAll(make([]byte, 1<<20), nil), 1<<20-1); !errors.Is(err, ErrTooLarge) {
		t.Errorf("got %v", err)
	}
}

func FuzzRecords(f *testing.F) {
	paths, _ := filepath.Glob("testdata/v1/*.json")
	for _, path := range paths {
		value, _ := os.ReadFile(path)
		f.Add([]byte(`["CMD-1024",null]`), value)
		f.Add([]byte(`["\u00e9"]#1`), value)
	}
	primer, _ := os.ReadFile("testdata/v1/state.json")
	f.Fuzz(func(t *testing.T, key, value []byte) {
		known := func(err error) bool {
			if err != nil && !errors.Is(err, ErrForeign) && !errors.Is(err, ErrNewer) {
				t.Fatalf("an error of no known kind: %v", err)
			}
			return err == nil
		}
		if parts, err := ParseKey(key); known(err) && bytes.Equal(key, bytes.ToValidUTF8(key, nil)) {
			if want, err := viaEncodingJSON(key); err != nil || !reflect.DeepEqual(parts, want) {
				t.Fatalf("got %q, and encoding/json %q, %v", parts, want, err)
			}
		}
		_, err := ParseImpact(key, value)
		known(err)
		if checkpoint, err := ParseCheckpoint(value); known(err) && len(checkpoint.State.Start) != len(checkpoint.State.End) {
			t.Fatal("uneven offsets were accepted")
		}
		var cold, warm StateReader
		_, _ = warm.Read([]byte(`["k"]`), primer)
		slow, slowErr := cold.Read(key, value)
		quick, quickErr := warm.Read(key, value)
		if known(slowErr) != known(quickErr) || slow != nil && !slow.Deleted && !reflect.DeepEqual(slow, quick) {
			t.Fatalf("the quick path gave %v, %v, and the other %v, %v", quick, quickErr, slow, slowErr)
		}
	})
}

func BenchmarkState(b *testing.B) {
	line := row("CMD-123456", "2", "41234", "2021-03-04", "PRODUIT-1234", "FACTUREE", "12", "1234.56", "123.45", "2021-03-04 05:06:07")
	w := NewStateWriter("s1", 1, strings.Split("abcdefghij", ""))
	write := func() []byte {
		w.Reset()
		for range 5 {
			_ = w.AddRow(line)
		}
		values, _ := w.Values()
		return values[0]
	}
	key, value := []byte(`["CMD-123456"]`), write()
	b.Run("write", func(b *testing.B) {
		b.SetBytes(int64(len(value)))
		for b.Loop() {
			write()
		}
	})
	b.Run("read", func(b *testing.B) {
		b.SetBytes(int64(len(value)))
		var reader StateReader
		for b.Loop() {
			if _, err := reader.Read(key, value); err != nil {
				b.Fatal(err)
			}
		}
	})
}
