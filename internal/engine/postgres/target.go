package postgres

import (
	"github.com/qtrace/qtrace/internal/engine"
	"github.com/qtrace/qtrace/internal/engine/postgres/meaning"
)

// target says what to record of a backend. On a version whose structs are not
// known, only the user's own signatures are read.
func (r *run) target(pid int) (engine.Target, error) {
	profile := r.request.Profile
	major, known := meaning.Major(r.outcome.Version)
	if known {
		profile = meaning.Profile().Extend(profile)
	}
	signatures, err := profile.SignaturesFor(major)
	return engine.Target{PID: pid, Signatures: signatures, Names: profile.NamesFor(major), Module: isRecordedModule}, err
}
