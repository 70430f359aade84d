package signature

// Name gives a function that has no symbol the name that its role shows.
type Name struct {
	Name string `json:"name"`
	// PointedToBy names the function that takes its address, and no other nameless one's.
	PointedToBy string `json:"pointed_to_by,omitempty"`
}
