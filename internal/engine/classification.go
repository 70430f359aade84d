package engine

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
	// Idle are the functions whose waits are no work: for the client's next
	// request, or for the query's own workers.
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
}

// Cause is a well-known reason for work: the calls of some functions, with all beneath them.
type Cause struct {
	Functions Patterns `json:"functions"`
	Title     string   `json:"title"`
	Advice    string   `json:"advice,omitempty"`
}
