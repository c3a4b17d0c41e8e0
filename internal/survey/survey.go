// Package survey tells ranks whether they are all on one host, which decides
// whether they open a port to the network. The launcher's count will not do: its
// one node may hold several containers, and its several nodes may be one machine.
//
//	each rank puts its host    barrier    rank 0 puts the verdict    barrier
//
// Rank 0 stops reading at the first host that is not its own. So it makes no
// more Gets than its host has ranks, and every other rank makes one. It imports
// fabric.
package survey

import (
	"context"
	"fmt"

	"github.com/weft-hpc/weft/fabric"
)

const (
	hostKey    = "host"
	verdictKey = "hosts"

	verdictOne, verdictMany = "one", "many"
)

// OneHost reports whether every rank passes the same host. All call it together.
func OneHost(ctx context.Context, cfg fabric.Config, host string) (bool, error) {
	if cfg.Size == 1 {
		return true, nil
	}
	verdict, err := survey(ctx, cfg, host)
	if err != nil {
		return false, fmt.Errorf("comparing the ranks' hosts: %w", err)
	}
	return string(verdict) == verdictOne, nil
}

func survey(ctx context.Context, cfg fabric.Config, host string) (verdict []byte, err error) {
	store := cfg.Bootstrap
	if err := store.Put(ctx, hostKey, []byte(host)); err != nil {
		return nil, err
	}
	if err := store.Barrier(ctx); err != nil {
		return nil, err
	}
	if cfg.Rank != 0 {
		if err := store.Barrier(ctx); err != nil {
			return nil, err
		}
		return store.Get(ctx, 0, verdictKey)
	}

	verdict = []byte(verdictOne)
	for rank := cfg.Size - 1; rank > 0; rank-- { // the last is the likeliest to be elsewhere
		theirs, err := store.Get(ctx, rank, hostKey)
		if err != nil {
			return nil, err
		}
		if string(theirs) != host {
			verdict = []byte(verdictMany)
			break
		}
	}
	if err := store.Put(ctx, verdictKey, verdict); err != nil {
		return nil, err
	}
	return verdict, store.Barrier(ctx)
}
