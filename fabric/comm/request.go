package comm

import (
	"context"

	"github.com/weft-hpc/weft/fabric/comm/internal/core"
	"github.com/weft-hpc/weft/fabric/comm/internal/datatype"
)

// A Status describes a message. Source is a rank in the team, and Bytes is the
// size that was sent, also after [ErrTruncated]. Only the Status of a receive or
// probe means anything.
type Status struct{ Source, Tag, Bytes int }

// Count returns the number of elements of type T in a message, or -1 if its
// size is no whole number of them. An empty message has 0 of any type.
func Count[T any](s Status) int {
	size := datatype.Size[T]()
	switch {
	case s.Bytes == 0:
		return 0
	case size == 0 || s.Bytes < 0 || s.Bytes%size != 0:
		return -1
	}
	return s.Bytes / size
}

// A Request is an operation that was started without waiting. Its buffers are
// the library's until it completes. A request that could not start is complete
// from the first, with the error. A Request need not be waited for or freed.
//
// Keep the pointer. A Request that is copied while it is pending may miss its result,
// and then gives [ErrInvalid].
type Request core.Request

// Wait waits for the request to complete, and returns its result. It may be
// repeated. If the context ends first, the operation goes on.
func (r *Request) Wait(ctx context.Context) (Status, error) { return (*core.Request)(r).Wait(ctx) }

// Test makes progress, and reports whether the request is complete, with its
// result if so.
func (r *Request) Test() (Status, bool, error) { return (*core.Request)(r).Test() }

// Done returns a channel that is closed when the request is complete, for use
// in a select statement. [Request.Wait] is faster, since it polls.
func (r *Request) Done() <-chan struct{} { return (*core.Request)(r).Done() }

// Cancel tries to withdraw the operation, and answers at once. If it reports
// true, the operation has had no effect and its result is [ErrCanceled].
// Otherwise it completes as usual. Only a receive that has not matched is sure
// to be withdrawn.
func (r *Request) Cancel() bool { return (*core.Request)(r).Cancel() }

// WaitAll waits for every request that is not nil, and joins their errors. If
// the context ends first, its error is among them.
func WaitAll(ctx context.Context, reqs ...*Request) error {
	return core.WaitAll(ctx, convertPointers[core.Request](reqs))
}

// WaitAny waits until a request that is not nil is complete, and returns the
// lowest index of one that is, with its result. The caller then sets that
// entry to nil. The index is -1 if all are nil, or if the context ends first.
func WaitAny(ctx context.Context, reqs ...*Request) (int, Status, error) {
	return core.WaitAny(ctx, convertPointers[core.Request](reqs))
}

// WaitSome is like [WaitAny], but returns the index of every request that is
// complete, in ascending order, and joins their errors. The caller then sets those
// entries to nil. There are none if all are nil, or if the context ends first.
func WaitSome(ctx context.Context, reqs ...*Request) ([]int, error) {
	return core.WaitSome(ctx, convertPointers[core.Request](reqs))
}
