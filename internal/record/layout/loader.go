package layout

// Fields of the arena's header by which the process has the recorder look at it
// before it goes on. All are uint32.
const (
	// HeaderRequests is a futex that holds Request bits. The process waits, with
	// the patience that it has for a full ring, until the recorder clears them.
	HeaderRequests = 2048
	// HeaderOpened is set from a call of dlopen until the next of dlsym.
	HeaderOpened = 2052
	// HeaderParent is the process to which a signal is announced first, or zero.
	HeaderParent = 2056
)

// The requests.
const (
	// RequestModules says that a library may have been loaded, and is about to be used.
	RequestModules = 1 << iota
	// RequestWorkers says that the process is about to signal its parent, which may then fork.
	RequestWorkers
)
