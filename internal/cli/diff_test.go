package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/qtrace/qtrace/internal/analysis/testtrace"
	"github.com/qtrace/qtrace/internal/engine"
	"github.com/qtrace/qtrace/trace"
)

func init() {
	samples["before"], samples["after"] = sampleScan(1000, "4MB", 0), sampleScan(1050, "64kB", 30*time.Millisecond)
}

// sampleScan is of no engine, so that only a script's own profile applies to it.
func sampleScan(instructions int, memory string, wait time.Duration) func(*testtrace.Builder) {
	return func(b *testtrace.Builder) {
		b.SetContext(trace.Context{Statement: "select * from t", Rows: new(int64(7)), Crop: []string{"execute"}})
		_ = b.Attach(engine.SettingsAttachment, fmt.Appendf(nil, `{"work_mem": %q}`, memory)) // Save returns the error
		b.DefineLibrary("poll")
		b.Define("scan", trace.Function{Name: "scan", Module: b.Server, Offset: 0x900, Inferred: true})
		th := b.Thread()
		th.Call("serve", instructions, func() {
			th.Call("execute", 100, func() {
				th.Call("scan", instructions-200, func() { th.Call("poll", 0, func() { th.Wait(wait) }) })
				th.Call("timer", 60, func() { th.Call("clock", 40) })
			})
		})
	}
}

func TestProfileAsWindowsSavesIt(t *testing.T) {
	const text = "{\r\n\"barriers\": [\"é\"]\r\n}\r\n"
	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(text)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for _, data := range [][]byte{[]byte("\ufeff" + text), wide, wide[2:]} {
		path := filepath.Join(t.TempDir(), "profile.json")
		if err := os.WriteFile(path, data, 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := readProfile(path); string(got) != "{\n\"barriers\": [\"é\"]\n}\n" {
			t.Errorf("%q: got %q, %v", data, got, err)
		}
	}
}
