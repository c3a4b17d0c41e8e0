package main

import (
	"context"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// weft is the path of the weft command.
type weft string

func buildWeft(ctx context.Context, dir string) (weft, error) {
	path := filepath.Join(dir, "weft")
	_, err := output(ctx, nil, "go", "build", "-o", path, "github.com/weft-hpc/weft/cmd/weft")
	return weft(path), err
}

func (weft) runs(row) bool { return true }

func (w weft) measure(ctx context.Context, rows []row, each time.Duration) ([]sample, error) {
	j := rows[0].job
	var env []string
	if j.fabric == "tcp" {
		// The peers use TCP alone, so Weft's collectives may not use shared memory.
		env = []string{"WEFT_SHM=0"}
	}
	where := []string{"-n", strconv.Itoa(j.ranks), "-fabric", j.fabric}
	return launch(ctx, rows, each, env, slices.Concat(w.bench(rows, each), where, j.lineFlag()))
}

// bench returns the command line that asks for the rows' figures.
func (w weft) bench(rows []row, each time.Duration) []string {
	var items []string
	for _, r := range rows {
		items = append(items, r.benchmark+":"+strconv.Itoa(r.bytes))
	}
	items = slices.Compact(items) // one benchmark gives all the rows on goroutines
	return []string{string(w), "bench", "-json", "-time", each.String(), "-run", strings.Join(items, ",")}
}
