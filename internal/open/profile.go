package open

import "github.com/qtrace/qtrace/internal/engine/postgres/meaning"

// CheckProfile validates the text of a user's profile against the built-in one that it extends.
func CheckProfile(text []byte) error { return meaning.Profile().CheckExtension(text) }
