package bootstrap

import (
	"context"

	"github.com/weft-hpc/weft/internal/bootstrap/pmi"
)

// A Watcher is a launcher that takes reports and traces. See [pmi.Client].
type Watcher interface {
	Watch(ctx context.Context) (questions <-chan bool, trace bool, err error)
	Tell(data []byte) error
}

// WatcherOf returns a session's launcher if that is a Watcher, and otherwise nil.
func WatcherOf(s Session) Watcher {
	if s.Identity().Launcher != WeftRun {
		return nil
	}
	return s.(*storeSession).store.(pmiStore).client.(*pmi.Client)
}
