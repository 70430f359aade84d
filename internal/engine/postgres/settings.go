package postgres

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/qtrace/qtrace/internal/engine"
	"github.com/qtrace/qtrace/internal/engine/postgres/meaning"
)

// workSettings bear on how a statement is planned and run. They are listed by
// name, so that no secret, port or path is ever saved.
var workSettings = engine.Patterns{
	"enable_*", "*_cost", "geqo*", "*_collapse_limit", "*_mem", "hash_mem_multiplier", "*parallel*", "max_worker_processes",
	"jit", "jit_expressions", "jit_tuple_deforming", "effective_*", "*io_concurrency", "io_method", "io_*combine_limit",
	"constraint_exclusion", "cursor_tuple_fraction", "default_statistics_target", "plan_cache_mode",
	"recursive_worktable_factor", "synchronize_seqscans", "gin_*_limit", "row_security", "search_path",
	"shared_buffers", "temp_buffers", "wal_buffers", "huge_pages", "temp_file_limit", "vacuum_buffer_usage_limit",
	"wal_level", "wal_compression", "wal_log_hints", "wal_skip_threshold", "full_page_writes", "fsync", "synchronous_commit",
	"data_checksums", "block_size", "server_encoding", "debug_assertions", "debug_discard_caches",
	"default_toast_compression", "default_table_access_method", "transaction_isolation", "session_replication_role",
	"track_*_timing", "track_functions", "compute_query_id",
	"auto_explain.log_min_duration", "auto_explain.log_analyze", "auto_explain.log_timing", "pg_stat_statements.track",
}

// keepSettings saves the server's settings with the trace, just before it is recorded.
// Defaults are saved too, since they change between versions. A failure saves none.
func (r *run) keepSettings(ctx context.Context) {
	if !r.inTransaction() {
		defer r.flushStatistics(ctx)
	} else {
		undo, err := r.begin(ctx)
		if err != nil {
			return
		}
		defer func() { _ = undo() }() // the next statement reports a lost connection
	}
	// Unlike a query of pg_settings, this takes no snapshot or lock, and warms no catalog cache.
	results, err := r.conn.Exec(ctx, "SHOW ALL").ReadAll()
	if err != nil || len(results) != 1 {
		return
	}
	values := map[string]string{}
	for _, row := range results[0].Rows {
		// An extension's settings, which have a dot, are kept only by their exact names.
		if name := string(row[0]); len(row) > 1 && workSettings.Match(name) && (!strings.Contains(name, ".") || slices.Contains(workSettings, name)) {
			values[name] = string(row[1])
		}
	}
	r.outcome.Attachments[engine.SettingsAttachment], _ = json.Marshal(values)
}

// flushStatistics has the backend report its counters now. Left to its timer, it
// would only sometimes have, and the statement only sometimes set them up afresh.
func (r *run) flushStatistics(ctx context.Context) {
	const since = 15 // before which they are set up as a relation is opened
	if major, _ := meaning.Major(r.outcome.Version); major >= since {
		_ = r.exec(ctx, "SELECT pg_catalog.pg_stat_force_next_flush()") // it may be forbidden
	}
}
