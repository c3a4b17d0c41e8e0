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
	var (
		all      allWaiter
		complete []int
	)
	defer all.unlock()
	for i, r := range reqs {
		if r == nil {
			continue
		}
		all.lock(r.worker())
		if !r.pendingLocked() {
			all.collect(r)
			complete = append(complete, i)
		}
	}
	return complete, errors.Join(all.errs...)
}
