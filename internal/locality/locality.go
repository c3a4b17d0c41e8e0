// Package locality tells the ranks of a job whether they are all on one host, which
// decides whether they open a port to the network. The launcher's count of nodes will
// not do: one node may hold several containers, and several nodes may be one machine.
//
//	every rank puts its host
//	barrier
//	rank 0 compares the hosts, and puts the result
//	barrier
//	the other ranks get the result
//
// Rank 0 stops at the first host that is not its own. So it makes no more Gets than
// its host has ranks, and every other rank makes one.
package locality

import (
	"context"
	"fmt"

	"github.com/weft-hpc/weft/fabric"
)

// The keys in the bootstrap's store, and the two values of resultKey.
const (
	hostKey   = "host"
	resultKey = "hosts"

	oneHost, manyHosts = "one", "many"
)

// OneHost reports whether every rank passes the same host. All ranks must call it.
func OneHost(ctx context.Context, cfg fabric.Config, host string) (bool, error) {
	if cfg.Size == 1 {
		return true, nil
	}
	result, err := compareHosts(ctx, cfg, host)
	if err != nil {
		return false, fmt.Errorf("comparing the ranks' hosts: %w", err)
	}
	return string(result) == oneHost, nil
}

func compareHosts(ctx context.Context, cfg fabric.Config, host string) (result []byte, err error) {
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
		return store.Get(ctx, 0, resultKey)
	}

	result = []byte(oneHost)
	for rank := cfg.Size - 1; rank > 0; rank-- { // the last is the likeliest to be elsewhere
		theirs, err := store.Get(ctx, rank, hostKey)
		if err != nil {
			return nil, err
		}
		if string(theirs) != host {
			result = []byte(manyHosts)
			break
		}
	}
	if err := store.Put(ctx, resultKey, result); err != nil {
		return nil, err
	}
	return result, store.Barrier(ctx)
}
