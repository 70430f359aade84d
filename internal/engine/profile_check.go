package engine

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/qtrace/qtrace/internal/engine/strictjson"
	"github.com/qtrace/qtrace/internal/signature"
)

// Validate refuses a range that holds no version.
func (v Versions) Validate() error {
	switch {
	case v.Since < 0:
		return errors.New("since: a version cannot be negative")
	case v.Until != 0 && v.Until < v.Since, v.Until < 0:
		return fmt.Errorf("until: no version is from %d to %d", v.Since, v.Until)
	}
	return nil
}

// Validate reports what is wrong with a signature in every version.
func (s Signature) Validate() error {
	// Reads for different versions do not add up.
	reads := s.Reads
	s.Reads = slices.DeleteFunc(slices.Clone(reads), func(r Read) bool { return r.Versions != Versions{} })
	_, err := s.resolve(anyConstant)
	return err
}

// Validate names the key at fault, which it finds by taking r's keys into a sound read one by one.
func (r Read) Validate() error {
	if r.Name == "" {
		return errors.New("a read needs a name")
	}
	probe := Read{Name: r.Name, Kind: signature.Bytes, Size: Number{Value: 1}}
	for _, step := range []struct {
		path string
		take func()
	}{
		{"kind: ", func() { probe.Kind = r.Kind }},
		{"arg: ", func() { probe.Arg = r.Arg }},
		{"offsets: ", func() { probe.Offsets = r.Offsets }},
		{"size: ", func() { probe.Size = r.Size }},
		{"", func() { probe = r }},
	} {
		step.take()
		_, err := Signature{Function: "f", Reads: []Read{probe}}.resolve(anyConstant)
		if err == nil {
			continue
		}
		if err = cmp.Or(errors.Unwrap(err), err); step.path == "kind: " {
			err = fmt.Errorf("%w; give %q, %q or %q", err, signature.Integer, signature.Text, signature.Bytes)
		}
		return fmt.Errorf("%s%w", step.path, err)
	}
	return nil
}

// Validate refuses a number that no offset or size can be.
func (n Number) Validate() error {
	if n.Value != int64(int32(n.Value)) {
		return fmt.Errorf("%d is too large; offsets and sizes have 32 bits", n.Value)
	}
	return nil
}

// Validate refuses what was surely meant as another kind of pattern.
func (p Patterns) Validate() error {
	for i, pattern := range p {
		if pattern == "" || pattern != strings.TrimSpace(pattern) {
			return fmt.Errorf("[%d]: the pattern is empty, or has a space at an end; give a name, with * for any text", i)
		}
		if at := strings.IndexAny(pattern, `^$|%?\`); at >= 0 {
			return fmt.Errorf("[%d]: %c has no meaning in a pattern; give a name, with * for any text", i, pattern[at])
		}
	}
	return nil
}

// Validate refuses a statement that could not be found.
func (s OwnStatement) Validate() error {
	if slices.Contains([]string{s.Text, s.From, s.Value, s.Until}, "") {
		return errors.New("an own statement needs text, from, value and until")
	}
	return nil
}

// anyConstant stands in for constants, whose values depend on the version.
func anyConstant(string) (int64, bool) { return 1, true }

// checkConstants reports the first use of a constant that no version has.
func checkConstants(signatures []Signature, constants map[string]map[int]int64) error {
	for i, s := range signatures {
		for j, read := range s.Reads {
			for k, n := range append(slices.Clip(read.Offsets), read.Size) {
				if n.Constant == "" || len(constants[n.Constant]) > 0 {
					continue
				}
				key, fix := "size", `define it under "constants"`
				if k < len(read.Offsets) {
					key = fmt.Sprintf("offsets[%d]", k)
				}
				if near := strictjson.Nearest(n.Constant, slices.Sorted(maps.Keys(constants))); near != "" && near != n.Constant {
					fix = fmt.Sprintf("did you mean %q?", near)
				} else if '0' <= n.Constant[0] && n.Constant[0] <= '9' {
					fix = "write a number in decimal, without quotes"
				}
				return fmt.Errorf("signatures[%d].reads[%d].%s: there is no constant %.80q; %s", i, j, key, n.Constant, fix)
			}
		}
	}
	return nil
}

// checkWords is checkConstants for the constants that choose an operator's name.
func checkWords(rules []OperatorRule, constants map[string]map[int]int64) error {
	for i, rule := range rules {
		for _, value := range slices.Sorted(maps.Keys(rule.Words)) {
			for _, name := range slices.Sorted(maps.Keys(rule.Words[value])) {
				if len(constants[name]) == 0 {
					return fmt.Errorf(`operators[%d].words: there is no constant %.80q; define it under "constants"`, i, name)
				}
			}
		}
	}
	return nil
}
