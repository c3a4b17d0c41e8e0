package comm

// The job's own messages: news of broken teams and deaths, active messages, and
// one-sided access where the fabric has none. Each is a notice, whose kind is
// the tag, sent to a receive that every rank keeps posted. Whoever polls the
// fabric serves them, under the lock, in the order of each sender's sending.
//
// A payload that does not fit behind the notice follows as a message of its
// own. Those from one rank match in order, so they need no identity.

import (
	"encoding/binary"
	"errors"
	"math"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/bufpool"
)

// The channels of the service context. Notices have one that no team uses, since
// a wildcard that is always posted slows the matching of its whole channel.
const (
	channelReply   = 0 // to a get or an atomic, in the order of asking
	channelPayload = 1
	channelFlushed = 2 // to a flush, in the order of asking
	channelNotice  = 3
)

type noticeKind int

const (
	noticeHello     noticeKind = iota // it only makes a connection
	noticeDeath                       // a: a job rank
	noticeBroken                      // team; a: from which collective; payload: why
	noticeClosing                     // team; a: the first collective that b has not called; b: the sender
	noticeDeserted                    // the same of any member b, for whom another is waiting
	noticeDiscarded                   // context; a: the message's tag; b: its size
	noticePost                        // team; a: the handler; b: the payload's size
	noticeHandled                     // team; a: bytes of posts that have been handled
	noticeAccess                      // see access.go
)

// A notice is four words, and maybe a payload. Those about a team have the
// receiver's context for it, and its id.
type notice struct {
	context, team uint64
	a, b          uint64
}

const (
	noticeSize = 32
	// maxInline is the longest payload that travels with its notice.
	maxInline = 2048 - noticeSize
)

type serviceState struct {
	buffer [noticeSize + maxInline]byte
	ops    operationList // every operation that no team or window lists
}

func (j *Job) startService() {
	want := fabric.Envelope{Peer: AnySource, Tag: AnyTag, Context: serviceContext, Channel: channelNotice}
	j.keepReceiving(want, j.service.buffer[:], func(op *operation) {
		if op.Err != nil && !errors.Is(op.Err, fabric.ErrTruncated) {
			return // the fabric reports a dead sender by itself
		}
		kind := noticeKind(op.Tag)
		if n, payload, ok := decodeNotice(op.Buf[:min(op.Size, len(op.Buf))]); ok && op.Err == nil && n.fits(kind, payload) {
			j.serve(op.Peer, kind, n, payload)
		} else {
			j.logger.Error("dropped a malformed notice", "peer", op.Peer, "kind", int(kind), "bytes", op.Size)
		}
	})
}

func decodeNotice(b []byte) (n notice, payload []byte, ok bool) {
	if len(b) < noticeSize {
		return n, nil, false
	}
	word := func(i int) uint64 { return binary.LittleEndian.Uint64(b[8*i:]) }
	return notice{word(0), word(1), word(2), word(3)}, b[noticeSize:], true
}

// fits reports whether the numbers that stand for sizes and ids can be such. What
// depends on a team or a window is checked where that is known.
func (n notice) fits(kind noticeKind, payload []byte) bool {
	switch kind {
	case noticePost:
		follows := n.b > maxInline && n.b <= math.MaxInt/2 && len(payload) == 0
		return n.a <= MaxTag && (follows || n.b == uint64(len(payload)))
	case noticeHandled:
		return n.a <= math.MaxInt/2
	case noticeAccess:
		return accessAction(n.team) <= accessFlush
	}
	return true
}

func (j *Job) serve(from int, kind noticeKind, n notice, payload []byte) {
	switch kind {
	case noticeDeath:
		j.hearOfDeath(int(n.a))
	case noticeBroken:
		reason := string(payload)
		if j.teamOf(n) == nil { // its children outlive it
			j.disown(origin{teamID(n.team), n.a}, reason)
		}
		j.withTeam(n, func(t *Team) { t.breakFrom(n.a, reason, true) })
	case noticeClosing, noticeDeserted:
		j.withTeam(n, func(t *Team) { t.hearOfDesertion(int(n.b), n.a, kind == noticeDeserted) })
	case noticeDiscarded:
		sent := fabric.Envelope{Peer: from, Context: uint16(n.context), Tag: int(n.a)}
		j.closing.noteDiscarded(j, fabric.Message{Envelope: sent, Size: int(n.b)})
	case noticePost:
		j.acceptPost(from, n, payload)
	case noticeHandled:
		j.withTeam(n, func(t *Team) { t.renewPosts(from, int(n.a)) })
	case noticeAccess:
		j.serveAccess(from, n, payload)
	}
}

// about returns a notice about the team, for a member.
func (t *Team) about(rank int, a, b uint64) notice {
	return notice{uint64(t.contextOf(rank)), uint64(t.id), a, b}
}

// teamOf returns the team that a notice may be about, or nil if that has gone.
// One that is still forming does not know its id yet.
func (j *Job) teamOf(n notice) *Team {
	if n.context >= uint64(len(j.contexts.teams)) {
		return nil
	}
	t := j.contexts.teams[n.context]
	if t == nil || t.state != teamForming && t.id != teamID(n.team) {
		return nil
	}
	return t
}

// withTeam calls f on the team that a notice is about, once that has formed.
func (j *Job) withTeam(n notice, f func(*Team)) {
	switch t := j.teamOf(n); {
	case t == nil:
	case t.state == teamForming:
		t.early = append(t.early, func() { j.withTeam(n, f) })
	default:
		f(t)
	}
}

// notify sends a notice with a copy of a payload of at most maxInline. It never
// waits, and a failure reaches the job as the peer's death.
func (j *Job) notify(to int, kind noticeKind, n notice, payload []byte, flags fabric.Flags) {
	j.sendOwned(noticeTo(to, kind), n.encode(payload), flags)
}

func noticeTo(jobRank int, kind noticeKind) fabric.Envelope {
	return fabric.Envelope{Peer: jobRank, Tag: int(kind), Context: serviceContext, Channel: channelNotice}
}

func (n notice) encode(payload []byte) *bufpool.Buffer {
	buf := bufpool.Get(noticeSize + len(payload))
	for i, word := range [...]uint64{n.context, n.team, n.a, n.b} {
		binary.LittleEndian.PutUint64(buf.Bytes[8*i:], word)
	}
	copy(buf.Bytes[noticeSize:], payload)
	return buf
}

// sendOwned sends a buffer in the service context, and then frees it.
func (j *Job) sendOwned(env fabric.Envelope, buf *bufpool.Buffer, flags fabric.Flags) {
	op := j.newOperation(call{})
	op.Envelope, op.Flags, op.then = env, flags, (*operation).free
	if op.staging = buf; buf != nil {
		op.Buf = buf.Bytes
	}
	j.owe(op)
	op.started(j.fabric.Send(&op.Op), &j.service.ops)
}

// A standingReceive is one that is posted again after each message.
type standingReceive struct {
	op      *operation
	stopped bool
}

// keepReceiving keeps a receive posted, and calls got for each message.
func (j *Job) keepReceiving(want fabric.Envelope, buf []byte, got func(*operation)) *standingReceive {
	op := j.newOperation(call{})
	r := &standingReceive{op: op}
	post := func() {
		for j.state != jobClosed {
			op.Envelope, op.Buf, op.finished = want, buf, false
			if !j.fabric.Recv(&op.Op) {
				op.started(false, &j.service.ops)
				return
			}
			got(op)
		}
	}
	op.then = func(op *operation) {
		if j.state == jobClosed {
			return
		}
		got(op)
		if r.stopped {
			op.free()
		} else {
			post()
		}
	}
	post()
	return r
}

// stop ends the receive. A message that it has already matched is still passed on.
func (r *standingReceive) stop() {
	r.stopped = true
	if r.op.takeBack() {
		r.op.free()
	}
}

// discardAll starts to discard every message for a context's channel.
func (j *Job) discardAll(context uint16, channel uint8, got func(*operation)) *standingReceive {
	return j.keepReceiving(fabric.Envelope{Peer: AnySource, Tag: AnyTag, Context: context, Channel: channel}, nil, got)
}

// sweep discards the messages that have arrived for a context that no team has.
func (j *Job) sweep(context uint16) {
	for _, channel := range [...]uint8{channelUser, channelCollective, channelTeardown} {
		want := fabric.Envelope{Peer: AnySource, Tag: AnyTag, Context: context, Channel: channel}
		for m, ok := j.fabric.Claim(want); ok; m, ok = j.fabric.Claim(want) {
			op := j.newOperation(call{})
			op.then = (*operation).free
			op.started(j.fabric.RecvClaimed(m, &op.Op), &j.service.ops)
		}
	}
}

// neighbours calls f for the members at each power of two either side of this
// one. News that every member passes on to these reaches all in a logarithmic
// number of hops, by enough paths to survive several deaths.
func (t *Team) neighbours(f func(rank int)) {
	size := t.Size()
	for d := 1; 2*d <= size; d *= 2 {
		f((t.rank + d) % size)
		if 2*d < size {
			f((t.rank - d + size) % size)
		}
	}
}
