package postgres

import (
	_ "embed" // for the profile

	"github.com/qtrace/qtrace/internal/engine"
)

//go:embed profile.json
var profileJSON []byte

// Profile describes the functions of PostgreSQL 13 to 18.
func Profile() engine.Profile {
	profile, err := engine.ParseProfile(profileJSON)
	if err != nil {
		panic(err) // the file is built in, and tested
	}
	return profile
}
