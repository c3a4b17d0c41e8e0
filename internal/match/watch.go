package match

import "github.com/weft-hpc/weft/fabric"

// A Watcher is a Fabric that can announce the messages that no receive has matched. A caller
// that waits for one then need not probe again after every poll.
type Watcher interface {
	// WatchUnmatched has Progress call arrived for each such message from now on, as it calls
	// an Op's Done. The message may have been taken by then. Nil ends the watch. The result is
	// false if the fabric is only a wrapper, of one that cannot watch.
	WatchUnmatched(arrived func(fabric.Envelope)) bool
}
