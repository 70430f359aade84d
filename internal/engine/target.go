package engine

import "github.com/qtrace/qtrace/internal/signature"

// Target says what to record.
type Target struct {
	PID        int
	Signatures []signature.Signature
	Names      []signature.Name
}
