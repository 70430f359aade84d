package cli

import (
	"testing"
	"time"
)

func TestSizes(t *testing.T) {
	for input, want := range map[string]sizeFlag{
		"0": 0, "4096": 4096, "10B": 10, "100k": 100_000, "500MB": 500e6, "1.5 gb": 1.5e9, "2GiB": 2 << 30,
	} {
		var got sizeFlag
		if err := got.Set(input); err != nil || got != want {
			t.Errorf("%q is %d, %v; want %d", input, got, err, want)
		}
	}
	for _, input := range []string{"", "MB", "-1", "1e3", "1,000", "1.2.3", "5 cows", "99999999TB"} {
		if err := new(sizeFlag).Set(input); err == nil {
			t.Errorf("%q was accepted", input)
		}
	}
}

func TestTimes(t *testing.T) {
	for input, want := range map[string]time.Duration{
		"1500": 1500, "~12.000345ms": 12_000_345, "1.5 µs": 1500, "2min": 2 * time.Minute, "0": 0,
	} {
		var got instantFlag
		if err := got.Set(input); err != nil || time.Duration(got.durationFlag) != want {
			t.Errorf("%q is %d, %v; want %d", input, got, err, want)
		}
	}
	for _, input := range []string{"", "30", "-1s", "soon"} {
		if err := new(durationFlag).Set(input); err == nil {
			t.Errorf("the duration %q was accepted", input)
		}
	}
}
