package engine

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Cause is a well-known reason for work. It is about the calls of Functions with
// all beneath them, or without those about the work of operators.
type Cause struct {
	// Name identifies the cause to programs. Several rules may share one.
	Name      string    `json:"name"`
	Kind      CauseKind `json:"kind,omitempty"`
	Functions Patterns  `json:"functions,omitempty"`
	// Callees stand in for a function whose name was stripped: a nameless one that calls any of them counts.
	Callees Patterns `json:"callees,omitempty"`
	// Alone leaves out what the functions call.
	Alone bool `json:"alone,omitempty"`

	// Under and NotUnder limit it to calls that are, or are not, beneath some functions.
	Under    Patterns `json:"under,omitempty"`
	NotUnder Patterns `json:"not_under,omitempty"`
	// Operators limits it to work for operators with such a name, type or relationship.
	Operators Patterns `json:"operators,omitempty"`
	// Runs asks the same of the costliest operator beneath.
	Runs Patterns `json:"runs,omitempty"`

	// Count names the functions whose calls beneath are its {count}. Without any,
	// that is its own calls, or its operator's loops.
	Count Patterns `json:"count,omitempty"`
	// It is no cause with a lower count, or a lower percentage of the work.
	LeastCount   uint64 `json:"least_count,omitempty"`
	LeastPercent uint64 `json:"least_percent,omitempty"`
	// LeastInstructions leaves out the paths on which calls take fewer, on average.
	LeastInstructions uint64 `json:"least_instructions,omitempty"`

	// Title and Advice may have {blanks}. A [part] is left out unless all of its blanks are known.
	Title  string `json:"title"`
	Advice string `json:"advice,omitempty"`
}

// CauseKind says how a cause shares work with others.
type CauseKind string

// The kinds of cause, in the order in which they are looked for.
const (
	// Specific explains all the work beneath it.
	Specific CauseKind = ""
	// Repetition says why work is done so often, and leaves others to say what that work is.
	Repetition CauseKind = "repetition"
	// General gets only the work that nothing else explains.
	General CauseKind = "general"
)

// Blanks are what a cause's sentences may ask for.
var Blanks = []string{
	"count", "times", "time", "operator", "table", "rows", "pages", "routine", "function", "lock", "written", "images",
}

// Blank matches a blank in a sentence.
var Blank = regexp.MustCompile(`\{[^{}]*\}`)

// Validate refuses a cause that could never be found or told.
func (c Cause) Validate() error {
	switch {
	case c.Name == "" || c.Title == "":
		return errors.New(`a cause needs a "name" and a "title"`)
	case len(c.Functions)+len(c.Callees)+len(c.Operators) == 0:
		return errors.New(`a cause needs "functions" or "operators"`)
	case !slices.Contains([]CauseKind{Specific, Repetition, General}, c.Kind):
		return fmt.Errorf("kind: give %q or %q, or leave it out", Repetition, General)
	}
	for _, field := range [][2]string{{"title", c.Title}, {"advice", c.Advice}} {
		for _, blank := range Blank.FindAllString(field[1], -1) {
			if !slices.Contains(Blanks, strings.Trim(blank, "{}")) {
				return fmt.Errorf("%s: there is no blank %.40q; use {%s}", field[0], blank, strings.Join(Blanks, "}, {"))
			}
		}
	}
	return nil
}
