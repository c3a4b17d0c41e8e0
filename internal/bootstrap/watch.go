package bootstrap

import "github.com/weft-hpc/weft/internal/bootstrap/pmi"

// WatcherOf returns a session's connection to "weft run", which takes reports and
// traces, or nil under any other launcher.
func WatcherOf(s Session) *pmi.Client {
	if s.Identity().Launcher != WeftRun {
		return nil
	}
	return s.(*storeSession).store.(pmiStore).client.(*pmi.Client)
}
