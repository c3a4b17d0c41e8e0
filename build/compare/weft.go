package main

import (
	"context"
	"path/filepath"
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

func (weft) name() string { return "Weft" }

// measure launches once for each run of rows with the same benchmark, since
// weft bench takes one list of sizes.
func (w weft) measure(ctx context.Context, rows []row, each time.Duration) ([]float64, error) {
	var env []string
	if rows[0].fabric == "tcp" {
		// The peers use TCP alone, so Weft's collectives may not use shared memory.
		env = []string{"WEFT_SHM=0"}
	}
	var all []float64
	for len(rows) > 0 {
		first := rows[0]
		var sizes []string
		for _, r := range rows {
			if r.benchmark != first.benchmark {
				break
			}
			sizes = append(sizes, strconv.Itoa(r.bytes))
		}
		figures, err := launch(ctx, rows[:len(sizes)], each, env, []string{
			string(w), "bench", "-json", "-n", strconv.Itoa(first.ranks), "-fabric", first.fabric,
			"-time", each.String(), "-run", first.benchmark, "-sizes", strings.Join(sizes, ","),
		})
		if err != nil {
			return nil, err
		}
		all, rows = append(all, figures...), rows[len(sizes):]
	}
	return all, nil
}
