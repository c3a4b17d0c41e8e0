package comm

import "fmt"

// An Opt modifies a send or a receive. It is a [Mode] or a [*Layout], and a
// call takes at most one of each.
type Opt interface {
	isOpt()
}

// A Mode says when a send completes. Without one, a send completes when its
// buffer may be reused, which at any size may be only once it has matched.
type Mode uint8

const (
	// Sync completes once a receive has matched the message.
	Sync Mode = iota + 1

	// Buffered completes at once, on a copy. A rank holds up to
	// WEFT_BUFFERED_LIMIT bytes of such copies, 128 MiB by default, and past
	// that the send gives [ErrExhausted].
	Buffered

	// Ready says that the receive is already posted. It acts as a standard
	// send.
	Ready
)

func (Mode) isOpt()    {}
func (*Layout) isOpt() {}

// String returns the mode's name.
func (m Mode) String() string {
	if m > Ready {
		return fmt.Sprintf("Mode(%d)", uint8(m))
	}
	return [...]string{"standard", "Sync", "Buffered", "Ready"}[m]
}

// A transfer is the arguments of a send or a receive.
type transfer struct {
	call
	view
	mode Mode
	err  error // why it cannot start
}

// describe fills in and checks a transfer.
func describe[T any](x *transfer, buf []T, opts []Opt) {
	if x.err = checkElement[T](); x.err != nil {
		return
	}
	x.bytes = bytesOf(buf)
	if len(opts) > 0 {
		if x.err = x.apply(opts, len(buf), sizeOf[T]()); x.err != nil {
			return
		}
	}
	if !x.team.addresses(x.peer, x.tag) {
		x.err = x.checkEnvelope()
	}
}

func (x *transfer) apply(opts []Opt, count, elem int) error {
	var layout *Layout
	for _, opt := range opts {
		switch opt := opt.(type) {
		case Mode:
			switch {
			case opt > Ready:
				return invalidf("there is no %v", opt)
			case opt != 0 && x.receiving():
				return invalidf("%v is a mode for sends", opt)
			case x.mode != 0 && x.mode != opt:
				return invalidf("both %v and %v are given", x.mode, opt)
			}
			x.mode = opt
		case *Layout:
			if opt == nil {
				return invalidf("a layout is nil")
			}
			if layout != nil {
				return invalidf("two layouts are given")
			}
			layout = opt
		default:
			return invalidf("an Opt is nil")
		}
	}
	if layout == nil {
		return nil
	}
	return x.choose(layout, count, elem, x.receiving())
}

// addresses reports whether a rank is a member, and a tag is one that can be sent.
func (t *Team) addresses(rank, tag int) bool { return t.has(rank) && uint(tag) <= MaxTag }

// names is like addresses, but allows AnyTag, which is -1.
func (t *Team) names(rank, tag int) bool { return t.has(rank) && uint(tag+1) <= MaxTag+1 }

// checkEnvelope checks the team, peer and tag of a point-to-point call.
func (c *call) checkEnvelope() error {
	switch {
	case c.team.Job() == nil:
		return errNilTeam
	case uint(c.tag) > MaxTag && (c.tag != AnyTag || !c.receiving()):
		return invalidf("%s %d is not between 0 and %d", verbs[c.verb].tag, c.tag, MaxTag)
	case c.peer == ProcNull || c.peer == AnySource && c.receiving():
		return nil
	}
	return c.team.checkRank("rank", c.peer)
}
