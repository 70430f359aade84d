package text

import (
	"bufio"
	"encoding/json"
	"math"
	"os/exec"
	"strings"
	"testing"
	"time"
	"unicode"
)

func TestFormats(t *testing.T) {
	for _, c := range [][2]string{
		{Count(0), "0"},
		{Count(999), "999"},
		{Count(1000), "1,000"},
		{Count(-123456), "-123,456"},
		{Count(uint64(math.MaxUint64)), "18,446,744,073,709,551,615"},
		{Plural(1, "call"), "1 call"},
		{Plural(1200, "call"), "1,200 calls"},
		{Duration(0), "0 ns"},
		{Duration(999), "999 ns"},
		{Duration(1234), "1.23 µs"},
		{Duration(9996), "10.0 µs"},
		{Duration(999_600), "1.00 ms"},
		{Duration(time.Hour), "3600 s"},
		{Size(12_345_678), "12.3 MB"},
		{Percent(uint64(1), 3), "33.3%"},
		{Percent(uint64(0), 0), "-"},
		{Safe("naïve 表"), "naïve 表"},
		{Safe("a\x1b[2J\r\n\a\x7f"), `a\x1b[2J\r\n\a\x7f`},
		{Safe("\u009b \u202e \xff"), `\u009b \u202e \xff`},
		{Clip("abcdef", 6), "abcdef"},
		{Clip("abcdef", 4), "abc…"},
		{Clip("表表表", 4), "表…"},
		{strings.Join(Wrap("one two three", 7), "|"), "one two|three"},
		{strings.Join(Lines("a\r\n\tb\x00\n"), "|"), `a|    b\x00`},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}

func TestTableAlignsWideAndPaintedCells(t *testing.T) {
	var out strings.Builder
	buffer := bufio.NewWriter(&out)
	table := NewTable(buffer, Screen{}, Left("name"), Right("n"))
	table.Row("表表表", "1")
	table.Row(Screen{Colour: true}.Paint(Red, "m"), "200")
	table.Flush()
	buffer.Flush()
	if want := "name      n\n表表表    1\n\x1b[31mm\x1b[0m       200\n"; out.String() != want {
		t.Errorf("got %q, want %q", out.String(), want)
	}
}

func TestShellWordSurvivesAShell(t *testing.T) {
	if _, err := exec.LookPath("sh"); err != nil {
		t.Skip("there is no sh")
	}
	for _, word := range []string{"", "plain.qtrace", "two words", "it's", "$HOME", "*", "a;b", "~"} {
		out, err := exec.Command("sh", "-c", "printf '<%s>' "+ShellWord(word)).Output()
		if err != nil || string(out) != "<"+word+">" {
			t.Errorf("%q came back as %q, %v", word, out, err)
		}
	}
}

func FuzzTextStaysText(f *testing.F) {
	for _, seed := range []string{"", "a\"b\\", "\x1b]0;title\a", "\u009b2J\x7f", "\xff\xfe", "\u2028\u202e", "😀<&>"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, s string) {
		encoded, err := JSON(s)
		if err != nil {
			t.Fatal(err)
		}
		appended := AppendJSONString(nil, s)
		for _, shown := range []string{Safe(s), string(encoded), string(appended)} {
			if strings.ContainsFunc(shown, unicode.IsControl) {
				t.Errorf("%q holds a control character", shown)
			}
		}
		for _, data := range [][]byte{encoded, appended} {
			var back string
			if err := json.Unmarshal(data, &back); err != nil || back != string([]rune(s)) {
				t.Errorf("%q came back from %s as %q, %v", s, data, back, err)
			}
		}
	})
}
