package engine

// Prototypes is the part of a profile that names and types arguments.
type Prototypes struct{}
