package comm

import (
	"context"
	"errors"

	"github.com/weft-hpc/weft/fabric/comm/internal/core"
)

// A Persistent is a send or receive that can be started many times, with no
// allocation. It is active from Start until Wait, Test or [FinishAll] has
// reported its result, or Cancel has withdrawn it, so no result is overwritten
// unseen. Before its first Start it counts as complete, with a zero Status.
type Persistent core.Persistent

// SendInit prepares an [Isend]. Each Start sends what buf holds then. A bad
// argument is reported by Start.
func SendInit[T any](t *Team, buf []T, dst, tag int, opts ...Opt) *Persistent {
	x := fillTransfer(new(core.Transfer), t.core().Call(core.VerbSend, dst, tag), buf, opts)
	return (*Persistent)(core.NewPersistent(x))
}

// RecvInit prepares an [Irecv]. A bad argument is reported by Start.
func RecvInit[T any](t *Team, buf []T, src, tag int, opts ...Opt) *Persistent {
	x := fillTransfer(new(core.Transfer), t.core().Call(core.VerbRecv, src, tag), buf, opts)
	return (*Persistent)(core.NewPersistent(x))
}

// Start starts the operation. It gives [ErrInvalid] while that is active.
func (p *Persistent) Start() error { return (*core.Persistent)(p).Start() }

// Wait is [Request.Wait] for the latest Start.
func (p *Persistent) Wait(ctx context.Context) (Status, error) {
	return (*core.Persistent)(p).Wait(ctx)
}

// Test is [Request.Test] for the latest Start.
func (p *Persistent) Test() (Status, bool, error) { return (*core.Persistent)(p).Test() }

// Cancel is [Request.Cancel] for the latest Start.
func (p *Persistent) Cancel() bool { return (*core.Persistent)(p).Cancel() }

// Done is [Request.Done] for the latest Start. Wait then gives the result.
func (p *Persistent) Done() <-chan struct{} { return (*core.Persistent)(p).Done() }

// StartAll starts, in order, each that is not nil, and joins their errors.
func StartAll(ps ...*Persistent) error {
	var failures []error
	for _, p := range ps {
		if p == nil {
			continue
		}
		if err := p.Start(); err != nil {
			failures = append(failures, err)
		}
	}
	return errors.Join(failures...)
}

// FinishAll is [WaitAll] for persistent requests.
func FinishAll(ctx context.Context, ps ...*Persistent) error {
	return core.FinishAll(ctx, convertPointers[core.Persistent](ps))
}
