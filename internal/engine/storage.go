package engine

// Relation is a table, an index or the like.
type Relation struct {
	// Schema is empty when unknown.
	Schema, Name string
}

// StorageFacts takes what calls did to pages, rows and temporary files.
type StorageFacts any

// LogFacts takes what calls did to the write-ahead log.
type LogFacts any
