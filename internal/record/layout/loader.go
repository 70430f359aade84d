package layout

// Fields of the arena's header by which the process has the recorder look at it
// before it goes on.
const (
	// HeaderRequests is a futex that holds Request bits. The process waits, with
	// the patience that it has for a full ring, until the recorder clears them.
	HeaderRequests = 2048 // uint32
	// HeaderParent is the process to which a signal is announced first, or zero.
	HeaderParent = 2052 // uint32
	// HeaderHandle is the last that dlsym was given, unless dlopen has been called since.
	HeaderHandle = 2056 // uint64
)

// The requests.
const (
	// RequestModules says that a library may have been loaded, and is about to be used.
	RequestModules = 1 << iota
	// RequestWorkers says that the process is about to signal its parent, which may then fork.
	RequestWorkers
)
