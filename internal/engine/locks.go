package engine

// LockFacts takes the locks that calls took and released.
type LockFacts any

// WaitFacts takes the waits that calls made.
type WaitFacts any
