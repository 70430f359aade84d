package engine

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"

	"github.com/qtrace/qtrace/internal/signature"
)

// Capture is the part of a profile that says what to read while recording.
type Capture struct {
	// Constants are struct offsets and the like, by name. Each has a value for the
	// major versions at which it changed, which holds until the next.
	Constants  map[string]map[int]int64 `json:"constants"`
	Signatures []Signature              `json:"signatures"`
	Names      []Name                   `json:"names"`
}

// Versions limits an entry to a range of major versions, ends included. Zero is no limit.
type Versions struct {
	Since int `json:"since,omitempty"`
	Until int `json:"until,omitempty"`
}

// Include reports whether a major version is in the range.
func (v Versions) Include(version int) bool {
	return version >= v.Since && version <= cmp.Or(v.Until, math.MaxInt)
}

// Signature is a signature.Signature whose numbers may depend on the version.
type Signature struct {
	Versions
	Function    string `json:"function,omitempty"`
	PointedToBy string `json:"pointed_to_by,omitempty"`
	StackArgs   int    `json:"stack_args,omitempty"`
	Reads       []Read `json:"reads,omitempty"`
}

// Read is a signature.Read whose numbers may depend on the version.
type Read struct {
	Versions
	Name     string         `json:"name"`
	Kind     signature.Kind `json:"kind"`
	Arg      int            `json:"arg,omitempty"`
	Global   string         `json:"global,omitempty"`
	AtReturn bool           `json:"at_return,omitempty"`
	Offsets  []Number       `json:"offsets,omitempty"`
	Size     Number         `json:"size"`
}

// Name is a signature.Name for some versions.
type Name struct {
	Versions
	signature.Name
}

// Number is written as a number, or as the name of a constant.
type Number struct {
	Value    int64
	Constant string
}

// UnmarshalJSON takes either form.
func (n *Number) UnmarshalJSON(data []byte) error {
	if len(data) > 0 && data[0] == '"' {
		return json.Unmarshal(data, &n.Constant)
	}
	return json.Unmarshal(data, &n.Value)
}

// Constant returns a constant's value in a major version.
func (c Capture) Constant(name string, version int) (value int64, ok bool) {
	latest := 0
	for since, v := range c.Constants[name] {
		if since <= version && since >= latest {
			latest, value, ok = since, v, true
		}
	}
	return value, ok
}

// SignaturesFor returns the signatures of a major version.
func (c Capture) SignaturesFor(version int) ([]signature.Signature, error) {
	var resolved []signature.Signature
	for _, s := range c.Signatures {
		if !s.Include(version) {
			continue
		}
		all := s.Reads
		s.Reads = nil
		for _, read := range all {
			if read.Include(version) {
				s.Reads = append(s.Reads, read)
			}
		}
		one, err := s.resolve(func(name string) (int64, bool) { return c.Constant(name, version) })
		if err != nil {
			return nil, fmt.Errorf("%w, for version %d", err, version)
		}
		resolved = append(resolved, one)
	}
	return resolved, nil
}

// NamesFor returns the names to infer in a major version.
func (c Capture) NamesFor(version int) []signature.Name {
	var names []signature.Name
	for _, n := range c.Names {
		if n.Include(version) {
			names = append(names, n.Name)
		}
	}
	return names
}

func (s Signature) resolve(constant func(string) (int64, bool)) (signature.Signature, error) {
	var failed error
	number := func(n Number) int32 {
		value, known := n.Value, true
		if n.Constant != "" {
			value, known = constant(n.Constant)
		}
		switch name := cmp.Or(s.Function, s.PointedToBy); {
		case !known:
			failed = fmt.Errorf("signature of %s: there is no constant %q", name, n.Constant)
		case value != int64(int32(value)):
			failed = fmt.Errorf("signature of %s: %d is too large", name, value)
		}
		return int32(value)
	}
	resolved := signature.Signature{Function: s.Function, PointedToBy: s.PointedToBy, StackArgs: s.StackArgs}
	for _, r := range s.Reads {
		read := signature.Read{Name: r.Name, Kind: r.Kind, Arg: r.Arg, Global: r.Global, AtReturn: r.AtReturn, Size: int(number(r.Size))}
		for _, offset := range r.Offsets {
			read.Offsets = append(read.Offsets, number(offset))
		}
		resolved.Reads = append(resolved.Reads, read)
	}
	return resolved, cmp.Or(failed, resolved.Validate())
}
