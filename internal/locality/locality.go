// Package locality tells the ranks of a job whether they are all on one host, which
// decides whether they open a port to the network. The launcher's count of nodes will
// not do: one node may hold several containers, and several nodes may be one machine.
//
// A session with a launcher learns the hosts as it joins the job, and answers at no cost in
// barriers. With any other Bootstrap the ranks compare their hosts themselves:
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

// AnswerKey is the key under which a session gives its [Answer]. No rank can put such a key,
// so a Bootstrap that does not know it gives an error. Unlike an optional method, a key also
// reaches the session through a wrapper, which need not be on every rank.
const AnswerKey = "_onehost"

// The keys by which the ranks compare their hosts.
const (
	hostKey   = "host"
	resultKey = "hosts"
)

// The values of AnswerKey and resultKey.
const oneHost, manyHosts = "one", "many"

// Answer returns the value of [AnswerKey] in a job that is on one host, or is not.
func Answer(isOneHost bool) []byte {
	if isOneHost {
		return []byte(oneHost)
	}
	return []byte(manyHosts)
}

// OneHost reports whether every rank is on one host. All ranks must call it, each with its
// host.ID, which is also what a session compares.
func OneHost(ctx context.Context, cfg fabric.Config, host string) (bool, error) {
	if cfg.Size == 1 {
		return true, nil
	}
	result, err := cfg.Bootstrap.Get(ctx, cfg.Rank, AnswerKey)
	if err != nil {
		result, err = compareHosts(ctx, cfg, host)
	}
	if err != nil {
		return false, fmt.Errorf("comparing the ranks' hosts: %w", err)
	}
	return string(result) == oneHost, nil
}

// AskSession is OneHost for a session with a launcher, which needs nothing of the other ranks.
func AskSession(ctx context.Context, session fabric.Bootstrap, rank int) (bool, error) {
	answer, err := session.Get(ctx, rank, AnswerKey)
	return string(answer) == oneHost, err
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
