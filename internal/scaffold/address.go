package scaffold

import (
	"context"
	"sync"

	"github.com/weft-hpc/weft/fabric"
)

// Publish puts a rank's address in the launcher's store, and waits until all ranks have.
func Publish(ctx context.Context, store fabric.Bootstrap, key string, address []byte) error {
	if err := store.Put(ctx, key, address); err != nil {
		return err
	}
	return store.Barrier(ctx)
}

// Lookups are the goroutines that fetch peers' addresses. The launcher may be slow to answer,
// and no method of a Fabric may block.
type Lookups struct {
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
}

// Init must be called before the other methods.
func (l *Lookups) Init() { l.ctx, l.cancel = context.WithCancel(context.Background()) }

// Go calls lookUp on a new goroutine, with a context that Stop ends.
func (l *Lookups) Go(lookUp func(ctx context.Context)) { l.running.Go(func() { lookUp(l.ctx) }) }

// Stop cancels the lookups, and waits for them to return.
func (l *Lookups) Stop() {
	l.cancel()
	l.running.Wait()
}
