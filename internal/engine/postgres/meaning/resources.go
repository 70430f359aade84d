package meaning

import (
	"encoding/binary"
	"fmt"

	"github.com/qtrace/qtrace/internal/engine"
)

// lockTag is a LOCKTAG. What its fields hold depends on its kind.
type lockTag struct {
	field1, field2, field3 uint32
	field4                 uint16
	kind, method           uint8
}

// The lock methods. The second is for advisory locks.
const defaultLockMethod, userLockMethod = 1, 2

// lockKey is what a process holds at most once.
type lockKey struct {
	tag  lockTag
	mode uint8
}

const exclusiveLock = 7

var lockModes = [...]string{
	1: "AccessShareLock", "RowShareLock", "RowExclusiveLock", "ShareUpdateExclusiveLock",
	"ShareLock", "ShareRowExclusiveLock", "ExclusiveLock", "AccessExclusiveLock",
}

// lockKey reads the tag and mode that are a call's first arguments.
func (t *thread) lockKey(c *engine.Call) (lockKey, bool) {
	data := c.Bytes("locktag")
	mode, ok := c.Arg(1)
	if len(data) != 16 || !ok {
		return lockKey{}, false
	}
	le := binary.LittleEndian
	tag := lockTag{le.Uint32(data), le.Uint32(data[4:]), le.Uint32(data[8:]), le.Uint16(data[12:]), data[14], data[15]}
	if tag.method != defaultLockMethod && tag.method != userLockMethod {
		t.Distrust("a lock's tag has no lock method")
		return lockKey{}, false
	}
	return lockKey{tag, uint8(mode)}, uint32(mode) > 0 && int(uint32(mode)) < len(lockModes)
}

// resources names what locks are on.
type resources struct {
	*thread
	names waitNames
	known engine.Identities
}

func (t *thread) newResources() *resources {
	return &resources{t, waitNamesByVersion()[t.version], engine.IdentitiesOf(t.reader)}
}

// inRelation is best called late, since a relation is locked before it is opened.
func (r *resources) inRelation(resourceType string, oid uint32) engine.Resource {
	resource := engine.Resource{Type: resourceType, RelationID: oid}
	if opened := r.relations.byOID[oid]; opened != nil && opened.Name != "" {
		resource.Relation = opened.Relation
	} else {
		resource.Relation = r.known.Relations[oid]
	}
	return resource
}

func (r *resources) ofRow(version engine.RowVersion) engine.Resource {
	resource := r.inRelation(engine.RowResource, version.Relation)
	resource.Row, resource.Key = engine.Known(version), r.known.Keys[version]
	return resource
}

func (r *resources) ofTag(tag lockTag) engine.Resource {
	resource := engine.Resource{Type: r.names.event(lockWait | uint32(tag.kind)).Name}
	switch resource.Type {
	case "relation", "extend":
		resource = r.inRelation(resource.Type, tag.field2)
	case "page":
		resource = r.inRelation(resource.Type, tag.field2)
		resource.Detail = fmt.Sprint(tag.field3)
	case "tuple":
		resource = r.inRelation(resource.Type, tag.field2)
		resource.Row = engine.Known(engine.RowVersion{Relation: tag.field2, Block: tag.field3, Slot: tag.field4})
	case "object": // in a catalog
		resource = r.inRelation(resource.Type, tag.field2)
		if resource.Detail = fmt.Sprint(tag.field3); tag.field4 != 0 {
			resource.Detail += fmt.Sprint("/", tag.field4)
		}
	case "transactionid", "frozenid":
		resource.Detail = fmt.Sprint(tag.field1)
	case "virtualxid", "spectoken":
		resource.Detail = fmt.Sprint(tag.field1, "/", tag.field2)
	case "advisory":
		if resource.Detail = fmt.Sprint(int64(tag.field2)<<32 | int64(tag.field3)); tag.field4 == 2 {
			resource.Detail = fmt.Sprint(int32(tag.field2), ",", int32(tag.field3))
		}
	default:
		resource.Detail = fmt.Sprint(tag.field1, "/", tag.field2, "/", tag.field3, "/", tag.field4)
	}
	return resource
}
