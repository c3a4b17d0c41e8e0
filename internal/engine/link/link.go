// Package link is the contract between the engine and the links under it. A link
// moves bounded frames to a peer, reliably and in order, and knows nothing of tags
// or matching.
//
// Every method here is called by one goroutine at a time, the one that drives
// the fabric, and never blocks. [Host.Post] and [Host.Wake] are the way in for
// a link's own goroutines.
//
// Some abilities are optional. A Conn may be a [Getter], a [Taker], a [Pusher] or an [UnhurriedSender], and a Link
// a [Prefetcher] or an [Assistant]. The engine finds those by type, and a back end hands it an [Accessor].
package link

// A Link is one rank's end of a means of moving frames, such as TCP.
type Link interface {
	// Poll delivers a bounded number of frames and completions, sends what
	// it was holding, and reports whether it did anything. It undoes Arm.
	Poll() (worked bool)

	// Arm arranges for [Host.Wake] to be called when Poll next has work, or
	// when a Conn whose last Send was Busy has room. It reports false if
	// that may be so already. An [Assistant] has two exceptions.
	Arm() (armed bool)

	// Close closes every Conn and ends the link's goroutines.
	Close() error
}

// A Host is the engine as its links see it.
type Host interface {
	// Connected announces the one connection to a peer, whichever side asked
	// for it, and returns where its events go.
	Connected(peer int, c Conn) Receiver

	// Failed says that a peer cannot be reached, or that its connection has
	// ended and every frame that came over it has been delivered.
	Failed(peer int, cause error)

	// Post has f called during a later poll. Any goroutine may call it. Every
	// f is called, those posted during Close too, so it may own resources.
	Post(f func())

	// Wake ends the sleep that follows Arm. Any goroutine may call it.
	Wake()
}

// A Header is the part of a frame that the engine always sends. A link carries
// it, and the payload's length, without looking inside.
type Header struct {
	Word, ID uint64
}

// A Result is the outcome of [Conn.Send].
type Result uint8

const (
	// Sent means that the link no longer needs the payload.
	Sent Result = iota
	// Later means that the frame has its place in the order, and that the
	// link reads the payload until it calls [Receiver.Released].
	Later
	// Busy means that the link has no room now, and that nothing was sent.
	Busy
)

// A Conn sends frames to one peer.
type Conn interface {
	// Limits never change, and are the same at both ends.
	Limits() Limits

	// Send sends one frame, and calls nothing in the engine. With more, the
	// link may hold the frame until its next Poll.
	Send(h Header, payload []byte, more bool) Result

	// SendPacked is Send for a payload of at most [Limits.Frame] bytes, which the link
	// packs into its own memory. So it never reports Later.
	SendPacked(h Header, payload Part, more bool) Result

	// Drained reports whether every frame sent so far would still reach the
	// peer if the Conn were closed.
	Drained() bool

	// Close ends the connection, which the peer sees as a failure. The link
	// lets go of every buffer and reports nothing more about this peer. It
	// may be called from within a Receiver's method.
	Close()
}

// Limits are the sizes, in bytes, by which the engine picks a protocol.
type Limits struct {
	Name string // the link's name in statistics

	// Copied, at least 64, is the largest payload for which Send never reports
	// Later.
	Copied int
	// Frame, at least Copied, is the largest payload that the link delivers
	// from its own memory.
	Frame int
	// Push, at least Frame, is the largest message whose fragments are best
	// sent without waiting for the receiver to ask for them.
	Push int
	// PushBurst, unless it is zero, is less than Push, and takes its place for a
	// send that may be one of a burst: it has the flag More, or goes with others to
	// several peers. A [Pusher] may make an exception to the first.
	PushBurst int
	// PushAlways, unless it is zero, is between those two. Even a lone contiguous message
	// that is longer is pushed only if a [Pusher] has room for it, and the sender
	// has no receive posted, which would give it copying of its own.
	PushAlways int
	// Fragment, at least Frame, is the largest payload of any kind. One
	// longer than Frame needs a [Receiver.Landing], unless the link Divides it.
	Fragment int
	// Divides says that the link delivers a fragment in several parts, each
	// under the fragment's Header, if it is longer than Frame and has no landing.
	Divides bool
	// Window, at least twice Fragment, is how much of one message may be on
	// its way and not yet acknowledged.
	Window int
	// Bundle, at most Copied, is the size of the frames in which a burst of
	// small messages is best sent. If it is zero, each has its own frame.
	Bundle int
}

// A Receiver takes the events of one connection, during [Link.Poll].
type Receiver interface {
	// Deliver hands over the next frame, whose payload is valid until it
	// returns. If it reports false, the link should leave later frames for
	// the next poll, if it can do so at no cost.
	Deliver(h Header, payload []byte) (more bool)

	// Landing returns the n bytes where the next frame's payload belongs, or
	// nil if it has no place yet. The link may fill them over several polls
	// and then pass them to Deliver, which saves a copy.
	Landing(h Header, n int) []byte

	// IsFragment reports whether a frame's payload is the next bytes of a
	// message, and so may be delivered in parts.
	IsFragment(h Header) bool

	// Released says that the link is done with the n-byte payload of a frame
	// whose Send reported Later. Frames may be released in any order.
	Released(h Header, n int)

	// Fetched completes the [Getter.Get] with this id. After an error the
	// engine asks for the data in frames instead.
	Fetched(id uint64, err error)
}

// A Key names exposed memory to a peer.
type Key [3]uint64

// A Getter is a Conn that can read a peer's memory without that peer's help.
type Getter interface {
	// Expose lets the peer read buf until Withdraw or Close. It may refuse,
	// for want of a registration or for the buffer's alignment.
	Expose(buf []byte) (key Key, ok bool)
	Withdraw(key Key)

	// Get starts to fill dst, which is not empty, from the start of the
	// memory that the peer exposed. It may refuse, as Expose may.
	Get(id uint64, dst []byte, key Key) (ok bool)
}
