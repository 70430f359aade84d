package engine

// Classification is the part of a profile that says what kind of work functions do.
type Classification struct {
	// Crop names the functions whose outermost calls make up the query.
	Crop []string `json:"crop"`
}
