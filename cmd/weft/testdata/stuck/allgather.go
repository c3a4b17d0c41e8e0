package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/weft-hpc/weft/fabric/comm"
)

// throughFiles returns an allgather by files in a directory.
func throughFiles(dir string) comm.Option {
	rank, _ := strconv.Atoi(os.Getenv("WEFT_RANK"))
	size, _ := strconv.Atoi(os.Getenv("WEFT_SIZE"))
	round := 0
	return comm.WithAllgather(rank, size, func(_ context.Context, mine []byte) (all [][]byte, err error) {
		round++
		name := func(rank int) string { return filepath.Join(dir, fmt.Sprint(round, ".", rank)) }
		if err := os.WriteFile(name(rank)+".new", mine, 0o600); err != nil {
			return nil, err
		}
		if err := os.Rename(name(rank)+".new", name(rank)); err != nil {
			return nil, err
		}
		for len(all) < size {
			if theirs, err := os.ReadFile(name(len(all))); err == nil {
				all = append(all, theirs)
			} else {
				time.Sleep(time.Millisecond)
			}
		}
		return all, nil
	})
}
