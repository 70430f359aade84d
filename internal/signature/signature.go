// Package signature says what to read from memory when a function is called.
// Engines supply signatures and the recorder carries them out.
package signature

import (
	"errors"
	"fmt"
)

// Limits on what one signature may ask for.
const (
	MaxStackArgs = 16
	MaxReads     = 8
	MaxReadSize  = 256
	MaxOffsets   = 4
)

// Signature applies to every recorded function with its name.
type Signature struct {
	Function string `json:"function"`
	// StackArgs is how many arguments follow those in registers.
	StackArgs int    `json:"stack_args,omitempty"`
	Reads     []Read `json:"reads,omitempty"`
}

// Kind says how a read's bytes are shown.
type Kind string

// The kinds of read.
const (
	Bytes   Kind = "bytes"
	Integer Kind = "integer"
	Text    Kind = "text" // ends at a zero byte, or at Size
)

// Result is the Arg of a Read that starts from the function's result, at its return.
const Result = -1

// Read is a value behind a pointer.
type Read struct {
	Name string `json:"name"`
	Kind Kind   `json:"kind"`
	// Arg is the integer argument, counted from zero, that holds the pointer.
	Arg int `json:"arg"`
	// Offsets lead from that pointer to the value: each is added, and after all
	// but the last the pointer found there is followed.
	Offsets []int32 `json:"offsets,omitempty"`
	Size    int     `json:"size"`
}

// Validate reports the first way in which s is beyond the limits.
func (s Signature) Validate() error {
	if s.Function == "" {
		return errors.New("a signature names no function")
	}
	if s.StackArgs < 0 || s.StackArgs > MaxStackArgs {
		return fmt.Errorf("signature of %s: stack_args must be 0 to %d", s.Function, MaxStackArgs)
	}
	if len(s.Reads) > MaxReads {
		return fmt.Errorf("signature of %s: more than %d reads", s.Function, MaxReads)
	}
	for _, read := range s.Reads {
		if err := read.validate(); err != nil {
			return fmt.Errorf("signature of %s, read %q: %w", s.Function, read.Name, err)
		}
	}
	return nil
}

func (r Read) validate() error {
	const registerArgs = 6
	switch {
	case r.Kind != Bytes && r.Kind != Integer && r.Kind != Text:
		return fmt.Errorf("unknown kind %q", r.Kind)
	case r.Arg < Result || r.Arg >= registerArgs+MaxStackArgs:
		return fmt.Errorf("there is no argument %d", r.Arg)
	case len(r.Offsets) > MaxOffsets:
		return fmt.Errorf("more than %d offsets", MaxOffsets)
	case r.Size < 1 || r.Size > MaxReadSize:
		return fmt.Errorf("size must be 1 to %d", MaxReadSize)
	case r.Kind == Integer && r.Size > 8:
		return errors.New("an integer has at most 8 bytes")
	}
	return nil
}
