package engine

import (
	"strings"
	"testing"
)

func TestPatterns(t *testing.T) {
	lists := []Patterns{{"heap_toast_*"}, {"heap_*", "h"}, {"*_cmp", "a*b*b"}, {"exact"}}
	matcher := NewMatcher(lists, func(p Patterns) Patterns { return p })
	for name, want := range map[string]int{
		"heap_toast_insert": 0, "heap_": 1, "heap_cmp": 1, "h": 1, "text_cmp": 2, "abb": 2, "axbxb": 2, "exact": 3,
		"ab": -1, "heap": -1, "exactly": -1, "text_cmp2": -1, "": -1,
	} {
		if got := matcher.First(name); got != want {
			t.Errorf("%q is first in list %d, want %d", name, got, want)
		}
		if want >= 0 && !lists[want].Match(name) {
			t.Errorf("%q does not match %q", name, lists[want])
		}
	}
}

func TestMalformedCauses(t *testing.T) {
	for cause, want := range map[string]string{
		`{"name": "n", "functions": ["f"]}`:                              `needs a "name" and a "title"`,
		`{"name": "n", "title": "t"}`:                                    `needs "functions" or "operators"`,
		`{"name": "n", "title": "t", "functions": ["f"], "kind": "odd"}`: `causes[0].kind: give "repetition"`,
		`{"name": "n", "title": "{tabel}", "functions": ["f"]}`:          `causes[0].title: there is no blank "{tabel}"`,
	} {
		if _, err := ParseProfile([]byte(`{"causes": [` + cause + `]}`)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", cause, err, want)
		}
	}
}
