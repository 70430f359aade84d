package sqlscan

import (
	"slices"
	"strings"
)

// Kind says how a statement bears on the transaction around it.
type Kind int

// The kinds of statement.
const (
	// Ordinary statements run in a transaction and leave it open. Some turn out
	// not to, such as a CALL that commits, and only the server can tell those.
	Ordinary Kind = iota
	// Control statements begin or end a transaction.
	Control
	// Savepoint statements make, release or roll back to a savepoint.
	Savepoint
	// Standalone statements cannot run in a transaction.
	Standalone
	// CopyIn statements wait for the client to send data.
	CopyIn
)

// rules are tried in order. In a pattern, "_" is any one token and "…" any
// number of them.
var rules = []struct {
	kind    Kind
	pattern words
}{
	{Savepoint, words{"SAVEPOINT"}},
	{Savepoint, words{"RELEASE"}},
	{Savepoint, words{"ROLLBACK", "…", "TO"}},
	{Standalone, words{"COMMIT", "PREPARED"}},
	{Standalone, words{"ROLLBACK", "PREPARED"}},
	{Control, words{"BEGIN"}},
	{Control, words{"START", "TRANSACTION"}},
	{Control, words{"COMMIT"}},
	{Control, words{"END"}},
	{Control, words{"ROLLBACK"}},
	{Control, words{"ABORT"}},
	{Control, words{"PREPARE", "TRANSACTION", stringToken}},

	{Standalone, words{"VACUUM"}},
	{Standalone, words{"DISCARD", "ALL"}},
	{Standalone, words{"ALTER", "SYSTEM"}},
	{Standalone, words{"CREATE", "DATABASE"}},
	{Standalone, words{"DROP", "DATABASE"}},
	{Standalone, words{"ALTER", "DATABASE", "_", "SET", "TABLESPACE"}},
	{Standalone, words{"CREATE", "TABLESPACE"}},
	{Standalone, words{"DROP", "TABLESPACE"}},
	{Standalone, words{"CREATE", "INDEX", "CONCURRENTLY"}},
	{Standalone, words{"CREATE", "UNIQUE", "INDEX", "CONCURRENTLY"}},
	{Standalone, words{"DROP", "INDEX", "CONCURRENTLY"}},
	{Standalone, words{"ALTER", "TABLE", "…", "DETACH", "PARTITION", "…", "CONCURRENTLY"}},
	{Standalone, words{"REINDEX", "…", "CONCURRENTLY"}},
	{Standalone, words{"REINDEX", "SCHEMA"}},
	{Standalone, words{"REINDEX", "DATABASE"}},
	{Standalone, words{"REINDEX", "SYSTEM"}},
	{Standalone, words{"REINDEX", "…", ")", "SCHEMA"}},
	{Standalone, words{"REINDEX", "…", ")", "DATABASE"}},
	{Standalone, words{"REINDEX", "…", ")", "SYSTEM"}},

	{CopyIn, words{"COPY", "…", "FROM", "STDIN"}},
}

// words are a statement's first tokens, or a pattern for them.
type words []string

func classify(statement words) (Kind, string) {
	for _, rule := range rules {
		if statement.startWith(rule.pattern) {
			keywords := slices.DeleteFunc(slices.Clone(rule.pattern), func(w string) bool { return w[0] < 'A' || w[0] > 'Z' })
			return rule.kind, strings.Join(keywords, " ")
		}
	}
	namesTable := func(w string) bool { return w != "VERBOSE" && w != "(" }
	if statement[0] == "CLUSTER" && !slices.ContainsFunc(statement[1:], namesTable) {
		return Standalone, "CLUSTER"
	}
	return Ordinary, statement[0]
}

func (w words) startWith(pattern words) bool {
	switch {
	case len(pattern) == 0:
		return true
	case len(w) == 0:
		return false
	case pattern[0] == "…":
		return w.startWith(pattern[1:]) || w[1:].startWith(pattern)
	}
	return (pattern[0] == "_" || pattern[0] == w[0]) && w[1:].startWith(pattern[1:])
}

func (w words) createRoutine() bool {
	for _, routine := range []string{"FUNCTION", "PROCEDURE"} {
		if w.startWith(words{"CREATE", routine}) || w.startWith(words{"CREATE", "OR", "REPLACE", routine}) {
			return true
		}
	}
	return false
}
