package engine

import (
	"bytes"
	"encoding/json"
	"fmt"

	"github.com/qtrace/qtrace/internal/signature"
)

// Profile is what qtrace knows about an engine's functions.
type Profile struct {
	// Crop names the functions whose outermost calls make up the query.
	Crop       []string              `json:"crop"`
	Signatures []signature.Signature `json:"signatures"`
}

// ParseProfile reads and validates a profile in JSON.
func ParseProfile(data []byte) (Profile, error) {
	var profile Profile
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&profile); err != nil {
		return Profile{}, fmt.Errorf("parse profile: %w", err)
	}
	for _, s := range profile.Signatures {
		if err := s.Validate(); err != nil {
			return Profile{}, fmt.Errorf("validate profile: %w", err)
		}
	}
	return profile, nil
}
