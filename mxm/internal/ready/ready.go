// Package ready is the barrier at the end of mxm's Open. No rank may send until every rank has
// connected to it, so MXM cannot carry this barrier, and a launcher's would be one more fence.
// It runs on the liveness connections to a rank's neighbours.
//
// A rank is at level k once it knows that the 2^k ranks from itself on have connected. To get
// from there to level k+1, it asks the rank 2^k after it:
//
//	ask k     →
//	          ←  reached k    once that rank is at level k
//
// A rank may end as soon as it has passed the barrier, before it has answered. The asker then
// asks the ranks that the lost one would have asked.
//
// MXM needs no IP route between two hosts, so the lack of one is no error. A rank that cannot ask
// waits for a fixed time instead. It then answers "waited" to any ask, which also ends the
// barrier for the asker.
package ready

import (
	"context"
	"errors"
	"log/slog"
	"math/bits"
	"sync"
	"time"

	"github.com/weft-hpc/weft/internal/oob/liveness"
)

// A message is one of these, and then a level.
const (
	kindAsk = iota
	kindReached
	kindWaited
)

// lossPoll is how often a waiting rank looks whether the rank that it has asked has gone.
const lossPoll = 10 * time.Millisecond

// A Config describes one rank's part in the barrier.
type Config struct {
	Rank, Size int
	Monitor    *liveness.Monitor
	LookUp     liveness.LookUp
	Logger     *slog.Logger

	// Patience is how long the ranks are given to connect, if one cannot be asked.
	Patience time.Duration
}

// A Barrier is used once.
type Barrier struct {
	Config
	reached []chan struct{} // by level; closed when this rank is at it
	waited  chan struct{}   // closed if Patience has stood in for an answer
	answers chan answer
	stopped chan struct{}
	tasks   sync.WaitGroup
}

type answer struct {
	rank        int
	kind, level byte
}

var errWaited = errors.New("the ranks have had their time to connect")

// New takes over the Monitor's messages. Call it before publishing the Monitor's address.
func New(cfg Config) *Barrier {
	b := &Barrier{Config: cfg, waited: make(chan struct{}), answers: make(chan answer), stopped: make(chan struct{})}
	for range bits.Len(uint(cfg.Size - 1)) {
		b.reached = append(b.reached, make(chan struct{}))
	}
	cfg.Monitor.OnMessage(b.onMessage)
	return b
}

// Stop ends the Barrier's goroutines. Call it once, after the Monitor has closed.
func (b *Barrier) Stop() {
	close(b.stopped)
	b.tasks.Wait()
}

func (b *Barrier) onMessage(rank int, message []byte) {
	if len(message) != 2 || int(message[1]) >= len(b.reached) {
		return
	}
	kind, level := message[0], message[1]
	if kind == kindAsk {
		b.tasks.Go(func() { b.reply(rank, level) })
	} else {
		b.tasks.Go(func() { b.deliver(answer{rank, kind, level}) })
	}
}

func (b *Barrier) reply(rank int, level byte) {
	select {
	case <-b.reached[level]:
		b.Monitor.Send(rank, []byte{kindReached, level})
	case <-b.waited:
		b.Monitor.Send(rank, []byte{kindWaited, level})
	case <-b.stopped:
	}
}

func (b *Barrier) deliver(a answer) {
	select {
	case b.answers <- a:
	case <-b.stopped:
	}
}

// Wait says that this rank has connected, and returns once every rank has, or has gone.
func (b *Barrier) Wait(ctx context.Context) error {
	deadline := time.Now().Add(b.Patience)
	for level, reached := range b.reached {
		close(reached)
		err := b.await(ctx, 1<<level, level, deadline)
		if errors.Is(err, errWaited) {
			close(b.waited)
			return nil
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// await returns once the 2^level ranks that start at a distance from this one have connected.
func (b *Barrier) await(ctx context.Context, distance, level int, deadline time.Time) error {
	if distance >= b.Size {
		return nil
	}
	answered, err := b.ask(ctx, (b.Rank+distance)%b.Size, level, deadline)
	for lower := 0; lower < level && !answered && err == nil; lower++ {
		err = b.await(ctx, distance+(1<<lower), lower, deadline)
	}
	return err
}

// ask waits until a rank is at a level. It reports false if the rank has gone. If the rank cannot
// be reached, it returns errWaited after the deadline.
func (b *Barrier) ask(ctx context.Context, rank, level int, deadline time.Time) (answered bool, err error) {
	address, err := b.LookUp(ctx, rank)
	if err != nil {
		return false, err
	}
	unreachable := b.Monitor.Watch(ctx, rank, address)
	b.Monitor.Send(rank, []byte{kindAsk, byte(level)})

	poll := time.NewTicker(lossPoll)
	defer poll.Stop()
	for b.Monitor.Cause(rank) == nil {
		select {
		case a := <-b.answers:
			if a.kind == kindWaited {
				return false, errWaited
			}
			if a.rank == rank && int(a.level) == level {
				return true, nil
			}
		case <-ctx.Done():
			return false, ctx.Err()
		case now := <-poll.C:
			if unreachable != nil && now.After(deadline) {
				b.Logger.Warn("a peer cannot be asked whether it has started", "peer", rank, "error", unreachable)
				return false, errWaited
			}
		}
	}
	return false, nil
}
