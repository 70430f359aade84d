package memory

// The names that stand for several contexts.
const (
	Earlier = "(made before the recording)"
	Others  = "(other contexts)"
)

// earlier is the index of Earlier.
const earlier = 0

// maxNames bounds the summary, since an extension may name each context apart.
const maxNames = 1000

// names has a meter for all the contexts with each name.
type names struct {
	list   []named
	index  map[string]int32
	buffer []byte
}

type named struct {
	name string
	meter
}

func newNames() names {
	return names{list: []named{earlier: {name: Earlier}}, index: map[string]int32{Earlier: earlier}}
}

func (n *names) find(name []byte) int32 {
	if i, seen := n.index[string(name)]; seen {
		return i
	}
	if len(name) == 0 || len(n.list) >= maxNames && string(name) != Others {
		return n.find([]byte(Others))
	}
	i := int32(len(n.list))
	n.list = append(n.list, named{name: string(name)})
	n.index[n.list[i].name] = i
	return i
}
