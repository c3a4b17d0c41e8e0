package fabrictest

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fallback"
)

// A faulty fabric is a good one in which some methods have been replaced.
type faulty struct {
	fabric.Fabric
	cfg *fabric.Config // what the suite passed

	send, recv, flush func(*fabric.Op) bool
	cancel            func(*fabric.Op) bool
	probe, claim      func(fabric.Envelope) (fabric.Message, bool)
	progress          func() bool
	close             func(context.Context) error
	failed            func(*fabric.PeerError)
}

func (f *faulty) Send(op *fabric.Op) bool                        { return f.send(op) }
func (f *faulty) Recv(op *fabric.Op) bool                        { return f.recv(op) }
func (f *faulty) Flush(op *fabric.Op) bool                       { return f.flush(op) }
func (f *faulty) Cancel(op *fabric.Op) bool                      { return f.cancel(op) }
func (f *faulty) Probe(e fabric.Envelope) (fabric.Message, bool) { return f.probe(e) }
func (f *faulty) Claim(e fabric.Envelope) (fabric.Message, bool) { return f.claim(e) }
func (f *faulty) Progress() bool                                 { return f.progress() }
func (f *faulty) Close(ctx context.Context) error                { return f.close(ctx) }

// broken returns an Opener that lets spoil replace methods of each fabric.
func broken(spoil func(f *faulty, good fabric.Fabric)) fabric.Opener {
	return func(ctx context.Context, cfg fabric.Config) (fabric.Fabric, error) {
		f := &faulty{cfg: &cfg, failed: cfg.Failed}
		inner := cfg
		inner.Failed = func(err *fabric.PeerError) { f.failed(err) }
		good, err := fallback.Open(ctx, inner)
		if err != nil {
			return nil, err
		}
		f.Fabric, f.send, f.recv, f.flush, f.cancel = good, good.Send, good.Recv, good.Flush, good.Cancel
		f.probe, f.claim, f.progress, f.close = good.Probe, good.Claim, good.Progress, good.Close
		spoil(f, good)
		return f, nil
	}
}

// after returns a method that calls tamper on each completion.
func after(method func(*fabric.Op) bool, tamper func(*fabric.Op)) func(*fabric.Op) bool {
	return func(op *fabric.Op) bool {
		done := op.Done
		op.Done = func(op *fabric.Op) {
			tamper(op)
			done(op)
		}
		if !method(op) {
			return false
		}
		tamper(op)
		return true
	}
}

// detached starts a copy of op, whose completion nobody hears of.
func detached(method func(*fabric.Op) bool, op *fabric.Op, buf []byte) bool {
	method(&fabric.Op{Envelope: op.Envelope, Flags: op.Flags, Buf: buf, Done: func(*fabric.Op) {}})
	op.Err = nil
	return true
}

// holdBack makes the sends that held selects wait for one that it does not.
// They complete at once.
func holdBack(f *faulty, good fabric.Fabric, held func(*fabric.Op) bool, overtaken bool) {
	var queue []fabric.Op
	f.send = func(op *fabric.Op) (done bool) {
		if held(op) {
			queue = append(queue, fabric.Op{Envelope: op.Envelope, Buf: slices.Clone(op.Buf)})
			op.Err = nil
			return true
		}
		if overtaken {
			done = good.Send(op)
		}
		for _, q := range queue {
			detached(good.Send, &q, q.Buf)
		}
		queue = nil
		return done || !overtaken && good.Send(op)
	}
}

// A fault names the case that must catch it, and what that case must say. A
// fault that makes it hang is expected to time out.
var faults = []struct {
	name, caughtBy, says string
	spoil                func(f *faulty, good fabric.Fabric)
}{
	{"small messages overtake large ones", "Order", "matched", func(f *faulty, good fabric.Fabric) {
		holdBack(f, good, func(op *fabric.Op) bool { return len(op.Buf) > 100<<10 }, true)
	}},
	{"one size is corrupted", "Sizes", "wrong contents from byte 8192", func(f *faulty, good fabric.Fabric) {
		f.recv = after(good.Recv, func(op *fabric.Op) {
			if op.Size == 8193 {
				op.Buf[8192]++
			}
		})
	}},
	{"a copy is rounded up", "Sizes", "wrote out of bounds", func(f *faulty, good fabric.Fabric) {
		f.recv = after(good.Recv, func(op *fabric.Op) { clear(op.Buf[op.Size : (op.Size+3)&^3]) })
	}},
	{"a send completes while its buffer is in use", "Self", "wrong contents", func(f *faulty, good fabric.Fabric) {
		f.send = func(op *fabric.Op) bool {
			if op.Flags&fabric.Sync != 0 {
				return good.Send(op)
			}
			return detached(good.Send, op, op.Buf)
		}
	}},
	{"Err is not set", "Connect", "did not set Err", func(f *faulty, good fabric.Fabric) {
		f.send = after(good.Send, func(op *fabric.Op) { op.Err = errUnset })
	}},
	{"a tag loses its top bit", "Envelopes", "wrong contents", func(f *faulty, good fabric.Fabric) {
		narrow := func(method func(*fabric.Op) bool) func(*fabric.Op) bool {
			return func(op *fabric.Op) bool {
				tag := op.Tag
				op.Tag &= fabric.MaxTag >> 1
				return after(method, func(op *fabric.Op) { op.Tag = tag })(op)
			}
		}
		f.send, f.recv = narrow(good.Send), narrow(good.Recv)
	}},
	{"contexts are confused", "Isolation", "wrong contents", func(f *faulty, good fabric.Fabric) {
		narrow := func(method func(*fabric.Op) bool) func(*fabric.Op) bool {
			return func(op *fabric.Op) bool {
				id := op.Context
				op.Context = min(id, 1)
				return after(method, func(op *fabric.Op) { op.Context = id })(op)
			}
		}
		f.send, f.recv = narrow(good.Send), narrow(good.Recv)
	}},
	{"Sync is ignored", "Sync", "before a receive matched", func(f *faulty, good fabric.Fabric) {
		f.send = func(op *fabric.Op) bool {
			op.Flags &^= fabric.Sync
			return good.Send(op)
		}
	}},
	{"nothing is eager", "Eager", "timed out", func(f *faulty, good fabric.Fabric) {
		f.send = func(op *fabric.Op) bool {
			op.Flags |= fabric.Sync
			return good.Send(op)
		}
	}},
	{"More waits for the next send", "More", "timed out", func(f *faulty, good fabric.Fabric) {
		holdBack(f, good, func(op *fabric.Op) bool { return op.Flags&fabric.More != 0 }, false)
	}},
	{"truncation is silent", "Truncation", "gave the error <nil>", func(f *faulty, good fabric.Fabric) {
		f.recv = after(good.Recv, func(op *fabric.Op) { op.Err = nil })
	}},
	{"Probe consumes", "Probe", "found", func(f *faulty, good fabric.Fabric) { f.probe = good.Claim }},
	{"Claim does not", "Claim", "Claim of", func(f *faulty, good fabric.Fabric) { f.claim = good.Probe }},
	{"a receive cannot be cancelled", "CancelRecv", "could not be canceled", func(f *faulty, _ fabric.Fabric) {
		f.cancel = func(*fabric.Op) bool { return false }
	}},
	{"a cancelled send is delivered", "CancelSend", "stray message", func(f *faulty, good fabric.Fabric) {
		f.cancel = func(op *fabric.Op) bool {
			if op.Flags&fabric.Sync == 0 || len(op.Buf) > 0 {
				return false
			}
			op.Done = func(*fabric.Op) {}
			return true
		}
	}},
	{"Flush does not wait", "Flush", "completed before the send", func(f *faulty, good fabric.Fabric) {
		f.flush = func(op *fabric.Op) bool { return detached(good.Flush, op, nil) }
	}},
	{"Flush waits for every peer", "Flush", "timed out", func(f *faulty, good fabric.Fabric) {
		f.flush = func(op *fabric.Op) bool {
			op.Peer = fabric.AllPeers
			return good.Flush(op)
		}
	}},
	{"Flush leaves a burst behind", "FlushAndStop", "timed out", func(f *faulty, good fabric.Fabric) {
		holdBack(f, good, func(op *fabric.Op) bool { return op.Flags&fabric.More != 0 }, false)
	}},
	{"Done is called twice", "Sync", "not pending", func(f *faulty, good fabric.Fabric) {
		f.send = func(op *fabric.Op) bool {
			done := op.Done
			op.Done = func(op *fabric.Op) {
				done(op)
				done(op)
			}
			return good.Send(op)
		}
	}},
	{"Done is called from Send", "Self", "outside Progress", func(f *faulty, good fabric.Fabric) {
		f.send = func(op *fabric.Op) bool {
			if good.Send(op) {
				op.Done(op)
			}
			return false
		}
	}},
	{"Progress reports nothing", "Sync", "reported that nothing happened", func(f *faulty, good fabric.Fabric) {
		f.progress = func() bool {
			good.Progress()
			return false
		}
	}},
	{"a method panics", "Flush", "panic: broken", func(f *faulty, _ fabric.Fabric) {
		f.flush = func(*fabric.Op) bool { panic("broken") }
	}},
	{"Close reports an error", "Close", "Close: broken", func(f *faulty, good fabric.Fabric) {
		f.close = func(ctx context.Context) error { return errors.Join(errors.New("broken"), good.Close(ctx)) }
	}},
	{"Close ignores its deadline", "CloseDeadline", "timed out", func(f *faulty, good fabric.Fabric) {
		f.close = func(ctx context.Context) error {
			if _, ok := ctx.Deadline(); ok {
				ctx = context.WithoutCancel(ctx)
			}
			return good.Close(ctx)
		}
	}},
	{"a failure is not reported", "PeerFailure", "timed out", func(f *faulty, _ fabric.Fabric) {
		f.failed = func(*fabric.PeerError) {}
	}},
	{"a failure is reported twice", "PeerFailure", "twice", func(f *faulty, _ fabric.Fabric) {
		f.failed = func(err *fabric.PeerError) {
			f.cfg.Failed(err)
			f.cfg.Failed(err)
		}
	}},
	{"a send to a dead rank succeeds", "Unreachable", "succeeded", func(f *faulty, good fabric.Fabric) {
		f.send = after(good.Send, func(op *fabric.Op) {
			if errors.Is(op.Err, fabric.ErrPeerFailed) {
				op.Err = nil
			}
		})
	}},
}

// only returns a plan of one case.
func only(t *testing.T, name string, open fabric.Opener, timeout time.Duration) plan {
	all := slices.Concat(healthy, fatal)
	i := slices.IndexFunc(all, func(c testCase) bool { return c.name == name })
	require.GreaterOrEqual(t, i, 0, "there is no case %s", name)
	cases := all[i : i+1]
	if i < len(healthy)-1 {
		cases = append(slices.Clone(cases), healthy[len(healthy)-1])
	}
	return plan{open: open, cases: cases, timeout: timeout}
}

// short is the timeout for a case that is bound to hang.
const short = 100 * time.Millisecond

func TestSuiteCatchesFaults(t *testing.T) {
	for _, fault := range faults {
		t.Run(fault.name, func(t *testing.T) {
			// The case passes on the same wrapper without the fault.
			require.NoError(t, only(t, fault.caughtBy, broken(func(*faulty, fabric.Fabric) {}), caseTimeout).runLocal(t.Context(), "loopback", 2))

			p := only(t, fault.caughtBy, broken(fault.spoil), caseTimeout)
			if fault.says == "timed out" {
				p.timeout = short
			}
			err := p.runLocal(t.Context(), "loopback", 2)
			require.ErrorContains(t, err, fault.caughtBy+": ")
			require.ErrorContains(t, err, fault.says)
		})
	}
}

func TestSuiteCatchesALostWakeUp(t *testing.T) {
	for _, name := range []string{"Wake", "WakeSender"} {
		open := func(ctx context.Context, cfg fabric.Config) (fabric.Fabric, error) {
			cfg.Wake = func() {}
			return fallback.Open(ctx, cfg)
		}
		err := only(t, name, open, short).runLocal(t.Context(), "loopback", 2)
		require.ErrorIs(t, err, errWatchdog)
	}
}
