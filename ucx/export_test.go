//go:build ucx && linux && cgo

package ucx

import (
	"slices"
	"testing"

	"github.com/weft-hpc/weft/fabric"
)

// SendAs is Send to a connected peer, with another source in the tag.
func SendAs(f fabric.Fabric, op *fabric.Op, source int) bool {
	if wrapped, ok := f.(messagesOnly); ok {
		f = wrapped.Fabric
	}
	r := f.(*rank)
	for r.pendingLookups > 0 { // they read the rank
		r.Progress()
	}
	defer func(own int) { r.Config.Rank = own }(r.Config.Rank)
	r.Config.Rank = source
	return r.Send(op)
}

// DisableErrorHandling makes a test's endpoints those that ranks have across an adapter.
func DisableErrorHandling(t *testing.T) {
	usual := useErrorHandling
	useErrorHandling = func(a, b address) bool { return false }
	t.Cleanup(func() { useErrorHandling = usual })
}

// WithinFailingPoll calls do as the Done of a request would, in the poll in which UCX fails an endpoint.
func WithinFailingPoll(f fabric.Fabric, do func()) {
	if wrapped, ok := f.(messagesOnly); ok {
		f = wrapped.Fabric
	}
	r := f.(*rank)
	var completed []*request
	for !slices.ContainsFunc(completed, func(q *request) bool { return q.kind == kindErrorHandler }) {
		for id, _ := r.worker.Progress(); id != 0; {
			q := r.requests.Find(id)
			completed, id = append(completed, q), q.slot.Next()
		}
	}
	for range 100 { // for UCX to purge the endpoint, as it may within that poll
		r.worker.Progress()
	}
	do()
	for _, q := range completed {
		r.finish(q, r.outcome(q))
	}
}
