package rules_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/rules"
)

// A queue is a fabric that completes each Op in the next Progress.
type queue struct {
	fabric.Fabric
	fabric.RMA
	ops    []*fabric.Op
	onSend func()
}

func (q *queue) Info() fabric.Info                         { return fabric.Info{Contexts: 4} }
func (q *queue) Stats() fabric.Stats                       { return fabric.Stats{} }
func (q *queue) Close(context.Context) error               { return nil }
func (q *queue) Attach(int, []byte) (fabric.Remote, error) { return 1, nil }
func (q *queue) Detach(fabric.Remote)                      {}
func (q *queue) Put(*fabric.Op, fabric.Remote, int) bool   { return true }

func (q *queue) Send(op *fabric.Op) bool {
	if q.onSend != nil {
		q.onSend()
	}
	q.ops = append(q.ops, op)
	return false
}

func (q *queue) Progress() bool {
	ops := q.ops
	q.ops = nil
	for _, op := range ops {
		op.Done(op)
	}
	return len(ops) > 0
}

func open(t *testing.T) (fabric.Fabric, *queue) {
	q := new(queue)
	f, err := rules.Enforce(func(context.Context, fabric.Config) (fabric.Fabric, error) { return q, nil })(t.Context(), fabric.Config{Size: 2})
	require.NoError(t, err)
	return f, q
}

func newOp() *fabric.Op { return &fabric.Op{Buf: []byte{0}, Done: func(*fabric.Op) {}} }

func TestWhatTheRulesAllow(t *testing.T) {
	f, _ := open(t)
	op, completions := newOp(), 0
	op.Done = func(op *fabric.Op) {
		completions++
		if completions == 1 {
			f.Send(op)
		}
	}
	f.Send(op)
	for f.Progress() {
	}
	require.Equal(t, 2, completions)
	require.NoError(t, f.Close(t.Context()))
	f.Stats()
}

func TestEachBreachPanics(t *testing.T) {
	for want, misuse := range map[string]func(fabric.Fabric, *queue){
		"Send after Close": func(f fabric.Fabric, _ *queue) {
			_ = f.Close(t.Context())
			f.Send(newOp())
		},
		"FlushRemote after Close": func(f fabric.Fabric, _ *queue) {
			_ = f.Close(t.Context())
			f.(fabric.RMA).FlushRemote(newOp())
		},
		"Stats during Send": func(f fabric.Fabric, q *queue) {
			q.onSend = func() { f.Stats() }
			f.Send(newOp())
		},
		"Arm from a callback": func(f fabric.Fabric, _ *queue) {
			f.Send(&fabric.Op{Done: func(*fabric.Op) { f.Arm() }})
			f.Progress()
		},
		"called Done outside Progress": func(f fabric.Fabric, q *queue) {
			f.Send(newOp())
			q.Progress()
		},
		"Send of an Op that is pending": func(f fabric.Fabric, _ *queue) {
			op := newOp()
			f.Send(op)
			f.Send(op)
		},
		"Cancel of an Op that is not pending": func(f fabric.Fabric, _ *queue) { f.Cancel(newOp()) },
		"a message that is not claimed":       func(f fabric.Fabric, _ *queue) { f.RecvClaimed(fabric.Message{}, newOp()) },
		"peer 2 in a job of 2":                func(f fabric.Fabric, _ *queue) { f.Probe(fabric.Envelope{Peer: 2}) },
		"Context:4":                           func(f fabric.Fabric, _ *queue) { f.Probe(fabric.Envelope{Context: 4}) },
		"Put on a Remote that is not attached": func(f fabric.Fabric, _ *queue) {
			rma := f.(fabric.RMA)
			remote, _ := rma.Attach(1, nil)
			rma.Detach(remote)
			rma.Put(newOp(), remote, 0)
		},
	} {
		t.Run(want, func(t *testing.T) {
			defer func() { require.Contains(t, fmt.Sprint(recover()), want) }()
			misuse(open(t))
		})
	}
}
