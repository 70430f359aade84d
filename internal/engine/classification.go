package engine

import "errors"

// Classification is the part of a profile that says what kind of work functions do.
// In each list the first match wins. Crop and Exclude hold exact names, and
// Patterns may have wildcards.
type Classification struct {
	// Crop names the functions whose outermost calls make up the query.
	Crop []string `json:"crop"`
	// Exclude names the functions whose calls, with all beneath them, are the
	// engine's instrumentation or our own doing.
	Exclude    []string   `json:"exclude"`
	Categories []Category `json:"categories"`
	Badges     []Badge    `json:"badges"`
	Phases     []Phase    `json:"phases"`
	// Blocking are the library functions that may wait. A rare long call of any
	// other is taken for a time when the process was off its processor.
	Blocking Patterns `json:"blocking"`
	// Idle are the functions whose waits are no work, such as for the client's next request.
	Idle Patterns `json:"idle"`
	// Plumbing are the functions that all kinds of work pass through, so that
	// they explain none.
	Plumbing Patterns `json:"plumbing"`
	Causes   []Cause  `json:"causes"`
}

// Category is a kind of work, done by some functions and by all of some modules.
type Category struct {
	Name      string   `json:"name"`
	Functions Patterns `json:"functions,omitempty"`
	Modules   Patterns `json:"modules,omitempty"`
	// Helper says that these functions serve any kind of work, as memcpy does, so
	// that in a tree they take their caller's category.
	Helper bool `json:"helper,omitempty"`
	// Plumbing puts all its functions among the classification's.
	Plumbing bool `json:"plumbing,omitempty"`
}

// Badge says in a word what some modules are.
type Badge struct {
	Name    string   `json:"name"`
	Modules Patterns `json:"modules"`
}

// Phase is a stage of a statement: the calls of some functions, with all beneath them.
type Phase struct {
	Name      string   `json:"name"`
	Functions Patterns `json:"functions"`
	// Interrupts names the phases that this one takes over from. Inside any other, it is part of that.
	Interrupts []string `json:"interrupts,omitempty"`
	// Alone leaves what the functions call in the phase that they interrupted.
	Alone bool `json:"alone,omitempty"`
}

// Validate refuses a category that has no name or no members.
func (c Category) Validate() error {
	if c.Name == "" || len(c.Functions)+len(c.Modules) == 0 {
		return errors.New(`a category needs a "name", and "functions" or "modules"`)
	}
	return nil
}

// Validate refuses a badge that has no name or no modules.
func (b Badge) Validate() error {
	if b.Name == "" || len(b.Modules) == 0 {
		return errors.New(`a badge needs a "name" and "modules"`)
	}
	return nil
}

// Validate refuses a phase that has no name or no functions.
func (p Phase) Validate() error {
	if p.Name == "" || len(p.Functions) == 0 {
		return errors.New(`a phase needs a "name" and "functions"`)
	}
	return nil
}
