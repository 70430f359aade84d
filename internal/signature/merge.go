package signature

import "slices"

// MaxMergedReads bounds the reads of one function, from all of its signatures.
const MaxMergedReads = 128

// Merge returns what several signatures of one function ask for together. Of reads
// with the same name the first wins.
func Merge(all []Signature) (stackArgs int, reads []Read) {
	for _, s := range all {
		stackArgs = max(stackArgs, s.StackArgs)
		for _, read := range s.Reads {
			if len(reads) < MaxMergedReads && !slices.ContainsFunc(reads, func(r Read) bool { return r.Name == read.Name }) {
				reads = append(reads, read)
			}
		}
	}
	return stackArgs, reads
}

// Late reports whether r is read when the call returns.
func (r Read) Late() bool { return r.AtReturn || r.Global == "" && r.Arg == Result }
