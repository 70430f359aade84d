package postgres

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/qtrace/qtrace/internal/engine/postgres/keeper"
)

// evictAll empties the scratch cluster's caches. A restart would also cost the
// traced backend its catalog caches and plans.
func (c *Cluster) evictAll(ctx context.Context) (done string, err error) {
	if err := c.floodBuffers(ctx); err != nil {
		return "", fmt.Errorf("the scratch cluster's buffers could not be emptied (%w)", err)
	}
	if err := dropFromPageCache(c.userFiles()); err != nil {
		return fmt.Sprintf("shared buffers were emptied, but not the operating system's cache (%s), so reads may be faster than from a disk", err), nil
	}
	return "shared buffers were emptied, and the tables' and indexes' files dropped from the operating system's cache", nil
}

const (
	// Together the fillers are twice the buffers. Each is too small for a scan to keep to a ring.
	fillers, fillersPerCache = 10, 5
	// A buffer outlasts up to five visits of the clock hand, and a round makes about four.
	floodRounds = 3
)

// floodBuffers pushes every page out, on any version, by scanning tables of
// empty pages. They take no disk, and their rollback leaves the buffers free.
func (c *Cluster) floodBuffers(ctx context.Context) error {
	conn, err := c.Connect(ctx)
	if err != nil {
		return err
	}
	defer hangUp(conn)
	r := &run{conn: conn}
	defer r.rollBack()
	if err := r.exec(ctx, "BEGIN READ WRITE; SET LOCAL max_parallel_workers_per_gather = 0; SET LOCAL jit = off; "+
		"SET LOCAL statement_timeout = 0; SET LOCAL default_tablespace = ''"); err != nil {
		return err
	}
	data, err := os.OpenRoot(c.dataDir())
	if err != nil {
		return err
	}
	defer data.Close()
	var scans string
	for i := range fillers {
		name := fmt.Sprint("information_schema.qtrace_filler_", i)
		if err := r.exec(ctx, "CREATE UNLOGGED TABLE "+name+" ()"); err != nil {
			return err
		}
		if err := r.makeFiller(ctx, data, name); err != nil {
			return err
		}
		scans += "TABLE " + name + ";"
	}
	return r.exec(ctx, strings.Repeat(scans, floodRounds))
}

// makeFiller lengthens a new table's file with a hole, which reads as empty pages.
func (r *run) makeFiller(ctx context.Context, data *os.Root, table string) error {
	answer, err := r.column(ctx, `
SELECT pg_relation_filepath($1::regclass) || ' ' || least(setting::int8 / $2::int, (SELECT setting::int8 - 1 FROM pg_settings WHERE name = 'segment_size'))
  * current_setting('block_size')::int FROM pg_settings WHERE name = 'shared_buffers'`, table, strconv.Itoa(fillersPerCache))
	if err != nil {
		return err
	}
	var path string
	var size int64
	if _, err := fmt.Sscan(answer[0], &path, &size); err != nil {
		return err
	}
	file, err := data.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	return file.Truncate(size)
}

func (c *Cluster) dataDir() string { return filepath.Join(c.Dir(), keeper.DataFolder) }

// userFiles are the files of the relations that initdb did not make.
func (c *Cluster) userFiles() (files []string) {
	const firstUserFile = 16384
	for _, pattern := range []string{"base/*/*", "pg_tblspc/*/*/*/*"} {
		paths, _ := filepath.Glob(filepath.Join(c.dataDir(), pattern))
		for _, path := range paths {
			name := filepath.Base(path)
			digits := strings.TrimSuffix(name, strings.TrimLeft(name, "0123456789"))
			if number, _ := strconv.Atoi(digits); number >= firstUserFile {
				files = append(files, path)
			}
		}
	}
	return files
}
