package engine

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
)

// Profile is what qtrace knows about an engine's functions, in every version.
type Profile struct {
	Capture
	Planning
	Classification
	Allocation
	Prototypes
	// Barriers name the functions at which an operator's own call tree ends.
	Barriers []string `json:"barriers"`
}

// ParseProfile reads and validates a profile in JSON.
func ParseProfile(data []byte) (Profile, error) {
	var profile Profile
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&profile); err != nil {
		return Profile{}, fmt.Errorf("parse profile: %w", err)
	}
	for _, s := range profile.Signatures {
		if _, err := s.resolve(func(string) (int64, bool) { return 1, true }); err != nil {
			return Profile{}, fmt.Errorf("validate profile: %w", err)
		}
	}
	return profile, nil
}

// Extend returns p with more added. Its list entries go first, so that they win
// wherever the first match does, and its map entries replace p's.
func (p Profile) Extend(more Profile) Profile {
	extend(reflect.ValueOf(&p).Elem(), reflect.ValueOf(more))
	return p
}

func extend(base, more reflect.Value) {
	switch base.Kind() {
	case reflect.Struct:
		for i := range base.NumField() {
			extend(base.Field(i), more.Field(i))
		}
	case reflect.Slice:
		base.Set(reflect.AppendSlice(more.Slice3(0, more.Len(), more.Len()), base))
	case reflect.Map:
		merged := reflect.MakeMap(base.Type())
		for _, from := range []reflect.Value{base, more} {
			for key, value := range from.Seq2() {
				merged.SetMapIndex(key, value)
			}
		}
		base.Set(merged)
	default:
		if !more.IsZero() {
			base.Set(more)
		}
	}
}
