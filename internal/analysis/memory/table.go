package memory

// record is a live allocation. Links are indexes of records, of which zero is none.
type record struct {
	pointer, size uint64
	node, context int32
	// owner is an operator's id, or if negative stands for one that is being built.
	owner      int32
	prev, next int32 // among its context's
	chain      int32 // with the same hash, or among the unused
}

const pageBits = 12

// table finds records by pointer. They lie in pages, so growing copies none of them.
type table struct {
	pages   []*[1 << pageBits]record
	buckets []int32
	used    int32 // the highest index handed out
	unused  int32
	live    int
}

func newTable() table { return table{buckets: make([]int32, 1<<10)} }

func (t *table) at(i int32) *record { return &t.pages[i>>pageBits][i&(1<<pageBits-1)] }

// bucket keeps the pointers of one page of memory together, since they come and go together.
func (t *table) bucket(pointer uint64) *int32 {
	const golden = 0x9e3779b97f4a7c15
	return &t.buckets[(pointer>>12*golden>>32+pointer>>4&0xff)&uint64(len(t.buckets)-1)]
}

func (t *table) find(pointer uint64) int32 {
	i := *t.bucket(pointer)
	for i != 0 {
		r := t.at(i)
		if r.pointer == pointer {
			break
		}
		i = r.chain
	}
	return i
}

// add returns an empty record for a pointer that has none.
func (t *table) add(pointer uint64) (int32, *record) {
	if t.live++; t.live > len(t.buckets) {
		t.grow()
	}
	i := t.unused
	if i != 0 {
		t.unused = t.at(i).chain
	} else {
		t.used++
		if i = t.used; int(i>>pageBits) == len(t.pages) {
			t.pages = append(t.pages, new([1 << pageBits]record))
		}
	}
	r, bucket := t.at(i), t.bucket(pointer)
	*r = record{pointer: pointer, chain: *bucket}
	*bucket = i
	return i, r
}

func (t *table) remove(i int32) {
	r := t.at(i)
	link := t.bucket(r.pointer)
	for *link != i {
		link = &t.at(*link).chain
	}
	*link = r.chain
	*r = record{chain: t.unused}
	t.unused = i
	t.live--
}

func (t *table) grow() {
	old := t.buckets
	t.buckets = make([]int32, 2*len(old))
	for _, i := range old {
		for i != 0 {
			r := t.at(i)
			bucket, next := t.bucket(r.pointer), r.chain
			r.chain, *bucket = *bucket, i
			i = next
		}
	}
}
