package engine

import "strings"

// Patterns are names in which * stands for any text.
type Patterns []string

// Match reports whether any of the patterns matches a name.
func (p Patterns) Match(name string) bool {
	for _, pattern := range p {
		if matches(pattern, name) {
			return true
		}
	}
	return false
}

func matches(pattern, name string) bool {
	head, pattern, wild := strings.Cut(pattern, "*")
	name, found := strings.CutPrefix(name, head)
	if !wild {
		return found && name == ""
	}
	for found {
		if head, pattern, wild = strings.Cut(pattern, "*"); !wild {
			return strings.HasSuffix(name, head)
		}
		_, name, found = strings.Cut(name, head)
	}
	return false
}

// Matcher finds which of many lists of patterns match a name, without trying them all.
type Matcher struct {
	// byStart has the patterns by their first keyLength bytes, or by what precedes a wildcard among those.
	byStart map[string][]listed
}

type listed struct {
	pattern string
	list    int
}

const keyLength = 5

// NewMatcher indexes the patterns of each entry.
func NewMatcher[T any](entries []T, patterns func(T) Patterns) *Matcher {
	m := &Matcher{byStart: map[string][]listed{}}
	for i, entry := range entries {
		for _, pattern := range patterns(entry) {
			key, _, _ := strings.Cut(pattern[:min(len(pattern), keyLength)], "*")
			m.byStart[key] = append(m.byStart[key], listed{pattern, i})
		}
	}
	return m
}

// Each calls f with the index of each entry that matches, in no order and perhaps more than once.
func (m *Matcher) Each(name string, f func(entry int)) {
	for n := range min(len(name), keyLength) + 1 {
		for _, candidate := range m.byStart[name[:n]] {
			if matches(candidate.pattern, name) {
				f(candidate.list)
			}
		}
	}
}

// First returns the index of the first entry that matches, or -1.
func (m *Matcher) First(name string) int {
	first := -1
	m.Each(name, func(entry int) {
		if first < 0 || entry < first {
			first = entry
		}
	})
	return first
}
