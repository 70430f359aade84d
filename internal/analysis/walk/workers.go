package walk

// SumWithWorkers is Sum by operator, but what a worker did also counts for the
// operators that are above its part of the plan on the first thread.
func SumWithWorkers[N ~int64 | ~uint64 | ~float64](t Tree, self []N, operators int) (own, total []N) {
	own, total = Sum(t, self, operators, ByOperator)
	inclusive := Inclusive(t, self)
	// above is the nearest operator over each node, other than its own.
	above := make([]OperatorID, len(t))
	parent, done := make([]OperatorID, operators+1), make([]N, operators+1)
	for i, n := range t {
		if n.Parent < 0 {
			continue
		}
		caller := t[n.Parent].Operator
		if above[i] = above[n.Parent]; caller == n.Operator {
			continue
		}
		if caller != 0 {
			above[i] = caller
		}
		if n.Worker && above[i] == 0 {
			done[n.Operator] += inclusive[i]
		} else if !n.Worker && parent[n.Operator] == 0 {
			parent[n.Operator] = above[i]
		}
	}
	// Recursion can put an operator above itself.
	counted := make([]int, operators+1)
	for id := 1; id <= operators; id++ {
		if done[id] == 0 {
			continue
		}
		counted[id] = id
		for at := parent[id]; at != 0 && counted[at] != id; at = parent[at] {
			counted[at] = id
			total[at] += done[id]
		}
	}
	return own, total
}
