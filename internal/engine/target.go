package engine

import "github.com/qtrace/qtrace/internal/signature"

// Target says what to record.
type Target struct {
	PID        int
	Signatures []signature.Signature
	Names      []signature.Name
	// Module reports whether the library at a path is part of the engine, and so is recorded too.
	Module func(path string) bool
}
