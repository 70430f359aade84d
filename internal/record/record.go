// Package record records every function call of a running process into a trace.
//
// Prepare translates the process's code (package translate) and maps it there.
// Start has a helper (package ptracer) lead each function into its translation.
// The process then logs to rings in shared memory (package layout), which are
// drained to a queue on disk (package spool) and from there turned into calls
// (package replay). docs/recorder.md says what this does to the process.
package record

import "github.com/qtrace/qtrace/internal/signature"

// Options say what to record and how.
type Options struct {
	// Helper is the one from Launch, when the process descends from the command
	// that it launched. Nil starts one.
	Helper *Helper
	// Module reports whether the library at a path is to be recorded like the
	// executable. Nil records none.
	Module func(path string) bool
	// ModuleMissed is told, during Stop, of each such library that could not be.
	ModuleMissed func(name string, cause error)
	Signatures   []signature.Signature
	Names        []signature.Name
	// TimeEveryCall reads the clock at every call and return.
	TimeEveryCall bool
	// MaxSize ends the recording before the trace outgrows it. Zero is no limit.
	MaxSize int64
	// SpoolDir holds records until they are encoded. It should be the trace's
	// folder, since its free space is what is watched.
	SpoolDir string
	// CacheDir holds translations. Empty is the user's cache folder.
	CacheDir string
}

// Progress counts the calls that have been recorded, and those of them that are in the trace.
type Progress struct{ Recorded, Saved uint64 }

// CutAtMaxSize is the reason that a trace gives for ending at Options.MaxSize.
const CutAtMaxSize = "the trace came close to its size limit; raise --max-size"

// The recorder's loss counters.
const (
	lossUntranslated  = "untranslated_calls"
	lossStrayJumps    = "untranslated_jumps"
	lossReturnsUnseen = "returns_unseen"
	lossDamaged       = "incomplete_records"
	lossValuesUnread  = "values_unread"
	lossModules       = "unrecorded_modules"
	lossLateStart     = "late_start"
)
