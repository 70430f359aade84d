package meaning

import (
	"fmt"
	"strings"
)

// resourceManager names log records as pg_waldump does.
type resourceManager struct {
	name string
	// types are listed in the order of the upper four bits of a record's info. "-" is none.
	types string
	// flag is what the top bit adds to a name, if it is not part of the type.
	flag string
}

const initialisesPage, changesNoName = "+INIT", "-"

// resourceManagers are the newest version's, in the order of their IDs.
var resourceManagers = []resourceManager{
	{name: "XLOG", types: "CHECKPOINT_SHUTDOWN CHECKPOINT_ONLINE NOOP NEXTOID SWITCH BACKUP_END PARAMETER_CHANGE RESTORE_POINT " +
		"FPW_CHANGE END_OF_RECOVERY FPI_FOR_HINT FPI - OVERWRITE_CONTRECORD CHECKPOINT_REDO"},
	{name: "Transaction", types: "COMMIT PREPARE ABORT COMMIT_PREPARED ABORT_PREPARED ASSIGNMENT INVALIDATION", flag: changesNoName},
	{name: "Storage", types: "- CREATE TRUNCATE"},
	{name: "CLOG", types: "ZEROPAGE TRUNCATE"},
	{name: "Database", types: "CREATE_FILE_COPY CREATE_WAL_LOG DROP"},
	{name: "Tablespace", types: "CREATE DROP"},
	{name: "MultiXact", types: "ZERO_OFF_PAGE ZERO_MEM_PAGE CREATE_ID TRUNCATE_ID"},
	{name: "RelMap", types: "UPDATE"},
	{name: "Standby", types: "LOCK RUNNING_XACTS INVALIDATIONS"},
	{
		name: "Heap2", flag: initialisesPage,
		types: "REWRITE PRUNE_ON_ACCESS PRUNE_VACUUM_SCAN PRUNE_VACUUM_CLEANUP VISIBLE MULTI_INSERT LOCK_UPDATED NEW_CID",
	},
	{name: "Heap", types: "INSERT DELETE UPDATE TRUNCATE HOT_UPDATE HEAP_CONFIRM LOCK INPLACE", flag: initialisesPage},
	{name: "Btree", types: "INSERT_LEAF INSERT_UPPER INSERT_META SPLIT_L SPLIT_R INSERT_POST DEDUP DELETE UNLINK_PAGE " +
		"UNLINK_PAGE_META NEWROOT MARK_PAGE_HALFDEAD VACUUM REUSE_PAGE META_CLEANUP"},
	{name: "Hash", types: "INIT_META_PAGE INIT_BITMAP_PAGE INSERT ADD_OVFL_PAGE SPLIT_ALLOCATE_PAGE SPLIT_PAGE SPLIT_COMPLETE " +
		"MOVE_PAGE_CONTENTS SQUEEZE_PAGE DELETE SPLIT_CLEANUP UPDATE_META_PAGE VACUUM_ONE_PAGE"},
	{name: "Gin", types: "- CREATE_PTREE INSERT SPLIT VACUUM_PAGE DELETE_PAGE UPDATE_META_PAGE INSERT_LISTPAGE DELETE_LISTPAGE VACUUM_DATA_LEAF_PAGE"},
	{name: "Gist", types: "PAGE_UPDATE DELETE PAGE_REUSE PAGE_SPLIT - - PAGE_DELETE ASSIGN_LSN"},
	{name: "Sequence", types: "LOG"},
	{name: "SPGist", types: "- ADD_LEAF MOVE_LEAFS ADD_NODE SPLIT_TUPLE PICKSPLIT VACUUM_LEAF VACUUM_ROOT VACUUM_REDIRECT"},
	{name: "BRIN", types: "CREATE_INDEX INSERT UPDATE SAMEPAGE_UPDATE REVMAP_EXTEND DESUMMARIZE", flag: initialisesPage},
	{name: "CommitTs", types: "ZEROPAGE TRUNCATE"},
	{name: "ReplicationOrigin", types: "SET DROP"},
	{name: "Generic", types: "Generic"},
	{name: "LogicalMessage", types: "MESSAGE"},
}

// recordType is such as "Heap/HOT_UPDATE". An extension's records have only numbers.
func recordType(version int, id, info byte) string {
	m := resourceManager{name: fmt.Sprintf("custom%03d", id)}
	if int(id) < len(resourceManagers) {
		m = resourceManagers[id]
	}
	switch {
	case m.name == "Heap2" && version < 17:
		m.types = "REWRITE PRUNE VACUUM FREEZE_PAGE VISIBLE MULTI_INSERT LOCK_UPDATED NEW_CID"
	case m.name == "Database" && version < 15:
		m.types = "CREATE DROP"
	}
	const topBit = 8
	number, suffix := int(info>>4), ""
	if m.flag != "" && number >= topBit {
		number, suffix = number-topBit, strings.TrimPrefix(m.flag, changesNoName)
	}
	if types := strings.Fields(m.types); number < len(types) && types[number] != "-" {
		return m.name + "/" + types[number] + suffix
	}
	return fmt.Sprintf("%s/UNKNOWN (%x)", m.name, info&0xf0)
}
