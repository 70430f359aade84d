package engine

import "encoding/json"

// Optional is a value that may not be known. Unlike a pointer it keeps a known
// zero when it is saved. In JSON it is the value or null.
type Optional[T any] struct {
	Value T
	Known bool
}

// Known returns a known value.
func Known[T any](value T) Optional[T] { return Optional[T]{value, true} }

// MarshalJSON writes null for an unknown value.
func (o Optional[T]) MarshalJSON() ([]byte, error) {
	if !o.Known {
		return []byte("null"), nil
	}
	return json.Marshal(o.Value)
}
