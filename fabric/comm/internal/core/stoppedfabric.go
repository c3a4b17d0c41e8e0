package core

import (
	"context"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm/internal/errs"
)

// A stoppedFabric takes the place of a worker's fabric before that is closed, and fails
// every operation. Close releases the lock while the real one closes, and other
// goroutines may be anywhere in their calls, so this spares each of them a check.
type stoppedFabric struct {
	info  fabric.Info
	stats fabric.Stats // the real one's last
}

func refuse(op *fabric.Op) (done bool) {
	op.Err = errs.ErrJobClosed
	return true
}

func (f stoppedFabric) Info() fabric.Info   { return f.info }
func (f stoppedFabric) Stats() fabric.Stats { return f.stats }

func (stoppedFabric) Send(op *fabric.Op) bool                           { return refuse(op) }
func (stoppedFabric) Recv(op *fabric.Op) bool                           { return refuse(op) }
func (stoppedFabric) RecvClaimed(_ fabric.Message, op *fabric.Op) bool  { return refuse(op) }
func (stoppedFabric) Flush(op *fabric.Op) bool                          { return refuse(op) }
func (stoppedFabric) Probe(fabric.Envelope) (m fabric.Message, ok bool) { return m, false }
func (stoppedFabric) Claim(fabric.Envelope) (m fabric.Message, ok bool) { return m, false }
func (stoppedFabric) Progress() bool                                    { return false }
func (stoppedFabric) Arm() bool                                         { return true }
func (stoppedFabric) Close(context.Context) error                       { return nil }

// Cancel withdraws nothing: the real fabric has a pending Op until it has closed.
func (stoppedFabric) Cancel(*fabric.Op) bool { return false }

func (stoppedFabric) Native(fabric.AtomicKind, int) bool             { return false }
func (stoppedFabric) Alloc(int) (fabric.Region, error)               { return fabric.Region{}, errs.ErrJobClosed }
func (stoppedFabric) Free(fabric.Region)                             {}
func (stoppedFabric) Attach(int, []byte) (fabric.Remote, error)      { return 0, errs.ErrJobClosed }
func (stoppedFabric) Detach(fabric.Remote)                           {}
func (stoppedFabric) Put(op *fabric.Op, _ fabric.Remote, _ int) bool { return refuse(op) }
func (stoppedFabric) Get(op *fabric.Op, _ fabric.Remote, _ int) bool { return refuse(op) }
func (stoppedFabric) FlushRemote(op *fabric.Op) bool                 { return refuse(op) }

func (stoppedFabric) Atomic(op *fabric.Op, _ fabric.Remote, _ int, _ fabric.Atomic) bool {
	return refuse(op)
}
