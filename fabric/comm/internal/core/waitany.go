package core

import (
	"context"
	"fmt"
	"sync"

	"github.com/weft-hpc/weft/fabric/comm/internal/errs"
	"github.com/weft-hpc/weft/internal/report/waits"
)

// WaitAny implements comm.WaitAny.
func WaitAny(ctx context.Context, reqs []*Request) (int, Status, error) {
	if ctx == nil {
		return -1, Status{}, errs.ErrNilContext
	}
	first := firstNotNil(reqs)
	if first == len(reqs) {
		return -1, Status{}, nil
	}
	w := reqs[first].worker()
	if w == nil {
		status, err := reqs[first].resultLocked()
		return first, status, err
	}

	w.Lock()
	index, err := w.waitAnyLocked(ctx, reqs, first)
	if err != nil {
		w.Unlock()
		return -1, Status{}, err
	}
	if !reqs[index].guardedBy(w) {
		w.Unlock()
		return waitAnyAcrossWorkers(ctx, reqs)
	}
	status, err := reqs[index].resultLocked()
	w.Unlock()
	return index, status, err
}

// guardedBy reports whether the holder of a worker's lock may read the request.
func (r *Request) guardedBy(w *Worker) bool { return r.worker() == w || r.worker() == nil }

// waitAnyLocked returns the lowest index of a request that is complete or is another
// worker's. First is that of the first request that is not nil.
func (w *Worker) waitAnyLocked(ctx context.Context, reqs []*Request, first int) (int, error) {
	w.FlushDeferred()
	if !reqs[first].pendingLocked() {
		return first, nil
	}
	set := w.waitSets.get(w, len(reqs))
	defer w.waitSets.put(set)
	if index := set.update(reqs, 0); index < len(reqs) {
		return index, nil
	}
	describe := func() waits.Wait { return describeAnyLocked(reqs) }
	err := w.WaitUntil(ctx, &set.waiters, func() bool { return set.lowest < len(reqs) }, describe)
	if set.lowest < len(reqs) {
		return set.lowest, nil
	}
	return -1, fmt.Errorf("%s: %w", describe().What, err)
}

// describeAnyLocked describes a wait for any of some requests, of which none is complete.
// Such a wait needs no rank in particular, unless it has only one request.
func describeAnyLocked(reqs []*Request) waits.Wait {
	var (
		list waits.List
		last waits.Wait
	)
	for _, r := range reqs {
		if r != nil {
			list.Add(1, func() string { last = r.op.Awaited(); return last.What })
		}
	}
	if len(list.Items) == 1 {
		return last
	}
	return waits.Wait{What: fmt.Sprintf("wait for any of %d requests (%v)", len(list.Items)+list.More, list)}
}

// waitAnyAcrossWorkers is WaitAny for requests of different ranks of a LocalRun. A goroutine
// waits for each rank's share.
func waitAnyAcrossWorkers(ctx context.Context, reqs []*Request) (int, Status, error) {
	shares := map[*Worker][]*Request{}
	for _, r := range reqs {
		if r != nil {
			shares[r.worker()] = append(shares[r.worker()], r)
		}
	}
	var group sync.WaitGroup
	waiting, stop := context.WithCancel(ctx)
	defer stop()
	for _, share := range shares {
		group.Go(func() {
			defer stop()
			_, _, _ = WaitAny(waiting, share) // Test gives the result
		})
	}
	group.Wait()
	for i, r := range reqs {
		status, done, err := r.Test()
		if r != nil && done {
			return i, status, err
		}
	}
	return -1, Status{}, fmt.Errorf("wait for any of %d requests: %w", len(reqs), ctx.Err())
}
