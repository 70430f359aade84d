package textfile

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
)

var encodings = []encoding.Encoding{
	unicode.UTF8, unicode.UTF8BOM,
	unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM),
	unicode.UTF16(unicode.BigEndian, unicode.UseBOM), unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM),
}

func TestEveryEncodingGivesTheSameText(t *testing.T) {
	for _, want := range []string{"", ";", "select 1;\nselect 'a\rb';\n", "-- 一二三四五六七八九十 \ufffd\nselect 'é😀';"} {
		for _, e := range encodings {
			data, err := e.NewEncoder().Bytes([]byte(strings.ReplaceAll(want, "\n", "\r\n")))
			if err != nil {
				t.Fatal(err)
			}
			if got, err := Decode(data); got != want || err != nil {
				t.Errorf("%v: got %q, %v; want %q", e, got, err, want)
			}
		}
	}
}

func TestBadFiles(t *testing.T) {
	dir := t.TempDir()
	expect := func(path, want string) {
		t.Helper()
		if _, err := Read(path); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "; ") {
			t.Errorf("error %v, want %q and a fix", err, want)
		}
	}
	path := filepath.Join(dir, "q.sql")
	expect(path, "q.sql")
	expect(dir, "text file")
	for data, want := range map[string]string{
		"select 1;\nselect '\xe9';":                     "line 2 is not valid UTF-8",
		"\xff\xfea\x00\n\x00b":                          "line 2 is not valid UTF-16",
		"\xff\xfe\x00\xd8a\x00":                         "line 1 is not valid UTF-16",
		"\xff\xfe\x00\x00a\x00\x00\x00":                 "UTF-32",
		"PGDMP\x01\x0e\x00\x04\x08\x01\x01\x00\x00\x00": "binary",
		"select 1;\x00":                                 "binary",
	} {
		if err := os.WriteFile(path, []byte(data), 0o600); err != nil {
			t.Fatal(err)
		}
		expect(path, want)
	}
	if err := os.Truncate(path, MaxSize+1); err != nil {
		t.Fatal(err)
	}
	expect(path, "larger than 256 MiB")
}

func FuzzDecode(f *testing.F) {
	for _, seed := range []string{"a\r\n", "\xff\xfe=\xd8\x00\xde", "\x00a\x00b\xd8"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if text, _ := Decode(data); !utf8.ValidString(text) || strings.Contains(text, "\x00") {
			t.Errorf("decoded to %q", text)
		}
	})
}
