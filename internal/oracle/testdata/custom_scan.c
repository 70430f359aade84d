// A table named "custom" is read by a custom scan that makes three rows. A
// sequential scan of one named "hidden", at the top of a plan, has its method
// replaced by one that returns nothing.
#include "postgres.h"

#include "executor/executor.h"
#include "nodes/extensible.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

PG_MODULE_MAGIC;

typedef struct { CustomScanState base; int made; } ThreeRows;

static void begin(CustomScanState *node, EState *estate, int flags) {}
static void end(CustomScanState *node) {}
static void rewind_rows(CustomScanState *node) { ((ThreeRows *) node)->made = 0; }

static TupleTableSlot *next(CustomScanState *node) {
	TupleTableSlot *slot = ExecClearTuple(node->ss.ps.ps_ResultTupleSlot);
	return ((ThreeRows *) node)->made++ < 3 ? ExecStoreAllNullTuple(slot) : slot;
}

static const CustomExecMethods exec_methods = {"three", begin, next, end, rewind_rows};

static Node *create_state(CustomScan *scan) {
	ThreeRows *state = palloc0(sizeof(ThreeRows));
	NodeSetTag(state, T_CustomScanState);
	state->base.methods = &exec_methods;
	return (Node *) state;
}

static const CustomScanMethods scan_methods = {"three", create_state};

static Plan *plan_path(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *columns, List *clauses, List *plans) {
	CustomScan *scan = makeNode(CustomScan);
	scan->scan.plan.targetlist = columns;
	scan->scan.scanrelid = rel->relid;
	scan->methods = &scan_methods;
	return (Plan *) scan;
}

static const CustomPathMethods path_methods = {"three", plan_path};

static void add_paths(PlannerInfo *root, RelOptInfo *rel, Index index, RangeTblEntry *entry) {
	if (entry->rtekind != RTE_RELATION || strcmp(get_rel_name(entry->relid), "custom") != 0)
		return;
	CustomPath *path = makeNode(CustomPath);
	path->path.pathtype = T_CustomScan;
	path->path.parent = rel;
	path->path.pathtarget = rel->reltarget;
	path->path.rows = 3;
	path->methods = &path_methods;
	rel->pathlist = list_make1(path);
}

static TupleTableSlot *nothing(PlanState *node) { return NULL; }

static void start(QueryDesc *query, int flags) {
	standard_ExecutorStart(query, flags);
	PlanState *top = query->planstate;
	if (IsA(top, SeqScanState) && strcmp(RelationGetRelationName(((ScanState *) top)->ss_currentRelation), "hidden") == 0)
		ExecSetExecProcNode(top, nothing);
}

PGDLLEXPORT void _PG_init(void) {
	set_rel_pathlist_hook = add_paths;
	ExecutorStart_hook = start;
}
