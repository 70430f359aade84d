package engine

// Allocation is the part of a profile that names allocators and frees.
type Allocation struct{}

// MemoryFacts takes what calls did to memory.
type MemoryFacts any
