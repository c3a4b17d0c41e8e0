package core

import (
	"context"
	"errors"
)

// WaitSome implements comm.WaitSome.
func WaitSome(ctx context.Context, reqs []*Request) ([]int, error) {
	// Without a poll, requests that are complete from the first would keep the others from completing.
	if first := firstNotNil(reqs); first < len(reqs) {
		_, _, _ = reqs[first].Test() // its result is collected below
	}
	if index, _, err := WaitAny(ctx, reqs); index < 0 {
		return nil, err
	}
	var all allWaiter
	defer all.unlock()
	candidates := all.notKnownPending(reqs)
	complete := candidates[:0]
	for _, i := range candidates {
		all.lock(reqs[i].worker())
		if !reqs[i].pendingLocked() {
			all.collect(reqs[i])
			complete = append(complete, i)
		}
	}
	return complete, errors.Join(all.errs...)
}

// notKnownPending returns the indexes of the requests that may be complete. It uses the set of the
// first worker among them, and so visits only those that have changed since the last wait.
func (a *allWaiter) notKnownPending(reqs []*Request) (indexes []int) {
	i := firstNotNil(reqs)
	for ; i < len(reqs) && reqs[i].worker() == nil; i += 1 + firstNotNil(reqs[i+1:]) {
		indexes = append(indexes, i)
	}
	if i == len(reqs) {
		return indexes
	}
	w := reqs[i].worker()
	a.lock(w)
	set := w.waitSets.get(w, len(reqs))
	defer w.waitSets.put(set)
	for i = set.update(reqs, i); i < len(reqs); i = set.update(reqs, i+1) {
		indexes = append(indexes, i)
	}
	return indexes
}
