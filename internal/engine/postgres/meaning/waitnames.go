package meaning

import (
	_ "embed"
	"fmt"
	"strconv"
	"strings"
	"sync"

	"github.com/qtrace/qtrace/internal/engine"
)

// A wait event's number has its type in the top byte. The rest is the tranche of
// an LWLock, the type of a heavyweight lock's tag, or a serial number.
const (
	waitTypeMask = 0xff << 24
	lwLockWait   = 0x01 << 24
	lockWait     = 0x03 << 24
)

// waitNamesText has lines of a major version, a number, its type, and the names
// from that number on. A test checks it against the servers, and rewrites it with -update.
//
//go:embed waitnames.txt
var waitNamesText string

// waitNames are one version's wait events, by number.
type waitNames map[uint32]engine.WaitEvent

var waitNamesByVersion = sync.OnceValue(func() map[int]waitNames {
	versions := map[int]waitNames{}
	for line := range strings.Lines(waitNamesText) {
		words := strings.Fields(line)
		version, _ := strconv.Atoi(words[0])
		first, _ := strconv.ParseUint(words[1], 0, 32)
		if versions[version] == nil {
			versions[version] = waitNames{}
		}
		for i, name := range words[3:] {
			versions[version][uint32(first)+uint32(i)] = engine.WaitEvent{Type: words[2], Name: name, Class: waitClass(words[2], name)}
		}
	}
	return versions
})

// event gives one that an extension or a fork has added its number for a name.
func (n waitNames) event(number uint32) engine.WaitEvent {
	if event, ok := n[number]; ok {
		return event
	}
	// Some versions leave a type's first number unused.
	sibling, ok := n[number&waitTypeMask]
	if !ok {
		sibling, ok = n[number&waitTypeMask+1]
	}
	if !ok {
		return engine.WaitEvent{Type: "Unknown", Name: fmt.Sprintf("%#x", number), Class: engine.OnOther}
	}
	return engine.WaitEvent{Type: sibling.Type, Name: fmt.Sprint("#", number&^waitTypeMask), Class: waitClass(sibling.Type, "")}
}

func waitClass(eventType, name string) engine.WaitClass {
	name = strings.ToLower(name) // version 17 changed the case of some
	switch eventType {
	case "LWLock", "Lock", "BufferPin":
		return engine.OnOthers
	case "IO":
		return engine.OnIO
	case "Client":
		return engine.OnClient
	case "Timeout":
		if name == "spindelay" {
			return engine.OnOthers
		}
		return engine.Sleeping
	case "IPC":
		return ipcClass(name)
	}
	return engine.OnOther
}

func ipcClass(name string) engine.WaitClass {
	for _, prefix := range []string{"executegather", "parallel", "hash", "messagequeue", "bgworker", "btreepage"} {
		if strings.HasPrefix(name, prefix) {
			return engine.OnWorkers
		}
	}
	switch name {
	case "bufferio": // another process is reading the page
		return engine.OnIO
	case "appendready", "":
		return engine.OnOther
	}
	return engine.OnOthers
}
