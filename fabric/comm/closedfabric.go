package comm

import (
	"context"

	"github.com/weft-hpc/weft/fabric"
)

// A closedFabric takes the place of the job's fabric before that is closed, and fails
// every operation. Close releases the lock while the real one closes, and other
// goroutines may be anywhere in their calls, so this spares each of them a check.
type closedFabric struct {
	info  fabric.Info
	stats fabric.Stats // the real one's last
}

func refuse(op *fabric.Op) (done bool) {
	op.Err = errJobClosed
	return true
}

func (f closedFabric) Info() fabric.Info   { return f.info }
func (f closedFabric) Stats() fabric.Stats { return f.stats }

func (closedFabric) Send(op *fabric.Op) bool                           { return refuse(op) }
func (closedFabric) Recv(op *fabric.Op) bool                           { return refuse(op) }
func (closedFabric) RecvClaimed(_ fabric.Message, op *fabric.Op) bool  { return refuse(op) }
func (closedFabric) Flush(op *fabric.Op) bool                          { return refuse(op) }
func (closedFabric) Probe(fabric.Envelope) (m fabric.Message, ok bool) { return m, false }
func (closedFabric) Claim(fabric.Envelope) (m fabric.Message, ok bool) { return m, false }
func (closedFabric) Progress() bool                                    { return false }
func (closedFabric) Arm() bool                                         { return true }
func (closedFabric) Close(context.Context) error                       { return nil }

// Cancel withdraws nothing: the real fabric has a pending Op until it has closed.
func (closedFabric) Cancel(*fabric.Op) bool { return false }

// Native is true of every atomic, so that none is built from others.
func (closedFabric) Native(fabric.AtomicKind, int) bool { return true }

func (closedFabric) Alloc(int) (fabric.Region, error)               { return fabric.Region{}, errJobClosed }
func (closedFabric) Free(fabric.Region)                             {}
func (closedFabric) Attach(int, []byte) (fabric.Remote, error)      { return 0, errJobClosed }
func (closedFabric) Detach(fabric.Remote)                           {}
func (closedFabric) Put(op *fabric.Op, _ fabric.Remote, _ int) bool { return refuse(op) }
func (closedFabric) Get(op *fabric.Op, _ fabric.Remote, _ int) bool { return refuse(op) }
func (closedFabric) FlushRemote(op *fabric.Op) bool                 { return refuse(op) }

func (closedFabric) Atomic(op *fabric.Op, _ fabric.Remote, _ int, _ fabric.Atomic) bool {
	return refuse(op)
}
