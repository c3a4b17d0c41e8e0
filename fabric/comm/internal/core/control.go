package core

// Control messages are the library's own, and reach a rank whatever its program is doing.
// Every rank keeps one receive posted for them, in ControlContext. The message's tag is
// its kind, which selects a handler. Whoever polls the fabric runs the handlers, in the
// order of each sender's sending.
//
//	fragment →   any number, with the start of a payload that is longer than MaxInline
//	control  →   a Header, and up to MaxInline bytes of payload
//	payload  →   on ChannelPayload, if the handler learns from the Header that one follows
//
// Payloads from one rank match in order, so they need no identity. A handler must
// therefore post the receive for a payload even if it has no use for it.
//
// To add a control message, a feature declares a ControlKind, and registers a handler with
// Worker.HandleControl as it is installed. It sends the message to a job rank with
// Worker.SendControl. For one about a team, it sends with Team.SendControlLocked, and the
// handler finds the team with Job.WithTeamLocked.

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/bufpool"
)

// The channels of ControlContext. Control messages are on the one channel that no team uses,
// because their wildcard receive is always posted, and slows matching on that channel in
// every context.
const (
	ChannelReply   = 0 // data that a control message asked for, in the order of asking
	ChannelPayload = 1
	ChannelAck     = 2 // empty answers, in the order of asking
	channelControl = 3
)

// A ControlKind is a control message's type on the wire. Numbers 0 to 17 are taken. A new kind
// takes the next, and Init panics if two have the same.
type ControlKind int

// The core's own kinds.
const (
	controlPing      ControlKind = 0  // empty; it makes a connection, or wakes its receiver
	controlFailure   ControlKind = 1  // see failure.go
	controlDiscarded ControlKind = 5  // see discard.go
	controlLeaveOut  ControlKind = 13 // see leaveout.go
	controlRevoke    ControlKind = 14 // see revoke.go
	controlDrain     ControlKind = 15 // see drain.go
	controlFragment  ControlKind = 17
)

// A Header is the four words that begin a control message. Their meaning is the kind's.
type Header [4]uint64

const (
	headerSize = 32
	// MaxInline is the longest payload that travels within its control message.
	MaxInline = 2048 - headerSize
	// maxFragmented bounds a longer one. The longest is a Shrink's, of about 50 bytes a member.
	maxFragmented = 256 << 20
)

// A ControlHandler takes a control message from a job rank. It runs with the lock held,
// must not wait, and must not keep the payload. It reports false for a message that no
// correct peer would send, which is then logged.
type ControlHandler func(from int, h Header, payload []byte) (wellFormed bool)

// HandleControl registers the handler for a kind.
func (w *Worker) HandleControl(kind ControlKind, handle ControlHandler) {
	if w.controlHandlers[kind] != nil {
		panic(fmt.Sprintf("control message kind %d has two handlers", kind))
	}
	w.controlHandlers[kind] = handle
}

// receiveControl posts the receive for control messages.
func (w *Worker) receiveControl() {
	want := fabric.Envelope{Peer: AnySource, Tag: AnyTag, Context: ControlContext, Channel: channelControl}
	w.keepReceiving(want, make([]byte, headerSize+MaxInline), func(op *Operation) {
		if op.Err != nil && !errors.Is(op.Err, fabric.ErrTruncated) {
			return // the sender has failed, which the fabric reports by itself
		}
		if op.Err != nil || !w.dispatch(op.Peer, ControlKind(op.Tag), op.Buf[:op.Size]) {
			w.job.logger.Error("dropped a malformed control message", "peer", op.Peer, "kind", op.Tag, "bytes", op.Size)
		}
	})
}

func (w *Worker) dispatch(from int, kind ControlKind, message []byte) (wellFormed bool) {
	handle := w.controlHandlers[kind]
	if handle == nil || len(message) < headerSize {
		return false
	}
	var h Header
	for i := range h {
		h[i] = binary.LittleEndian.Uint64(message[8*i:])
	}
	payload := message[headerSize:]
	if len(w.fragments) > 0 && kind != controlFragment && w.fragments[from] != nil {
		payload = append(w.fragments[from], payload...)
		delete(w.fragments, from)
	}
	return handle(from, h, payload)
}

func (w *Worker) receiveFragment(from int, _ Header, fragment []byte) bool {
	if len(w.fragments[from]) > maxFragmented {
		return false
	}
	w.fragments[from] = append(w.fragments[from], fragment...)
	return true
}

// Encode returns a control message, with a copy of the payload.
func (h Header) Encode(payload []byte) *bufpool.Buffer {
	buf := bufpool.Get(headerSize + len(payload))
	for i, word := range h {
		binary.LittleEndian.PutUint64(buf.Bytes[8*i:], word)
	}
	copy(buf.Bytes[headerSize:], payload)
	return buf
}

// To returns the envelope of a control message of this kind.
func (kind ControlKind) To(jobRank int) fabric.Envelope {
	return fabric.Envelope{Peer: jobRank, Tag: int(kind), Context: ControlContext, Channel: channelControl}
}

// ControlEnvelope returns the envelope of a reply, a payload or an acknowledgement.
func ControlEnvelope(jobRank int, channel uint8) fabric.Envelope {
	return fabric.Envelope{Peer: jobRank, Context: ControlContext, Channel: channel}
}

// SendControl sends a control message to a job rank, with a copy of its payload. It never waits.
// If the send fails, the job hears of that as the peer's failure.
func (w *Worker) SendControl(to int, kind ControlKind, h Header, payload []byte, flags fabric.Flags) {
	for ; len(payload) > MaxInline; payload = payload[MaxInline:] {
		w.SendAndFree(controlFragment.To(to), Header{}.Encode(payload[:MaxInline]), 0)
	}
	w.SendAndFree(kind.To(to), h.Encode(payload), flags)
}

// Ping sends a job rank an empty control message.
func (w *Worker) Ping(to int) { w.SendControl(to, controlPing, Header{}, nil, 0) }

// SendAndFree sends a buffer, which may be nil, and frees it afterwards. Nobody waits for it.
func (w *Worker) SendAndFree(env fabric.Envelope, buf *bufpool.Buffer, flags fabric.Flags) {
	op := w.NewOperation(Call{})
	op.Envelope, op.Flags, op.Then = env, flags, (*Operation).Free
	if buf != nil {
		op.Staging, op.Buf = buf, buf.Bytes
	}
	op.deferFlush()
	op.Send(&w.Background)
}

// SendControlLocked is [Worker.SendControl] for a member and a message about the team. Its
// Header holds the member's context for the team, the team's id, and two arguments.
func (t *Team) SendControlLocked(to int, kind ControlKind, a, b uint64, payload []byte, flags fabric.Flags) {
	h := Header{uint64(t.contextOf(to)), uint64(t.id), a, b}
	t.worker.SendControl(t.JobRank(to), kind, h, payload, flags)
}

// TeamID returns the id in a control message about a team.
func (h Header) TeamID() TeamID { return TeamID(h[1]) }

// Arguments returns the arguments of a control message about a team.
func (h Header) Arguments() (a, b uint64) { return h[2], h[3] }

// TeamOfLocked returns the team that a control message is about, or nil if that has been
// removed. A team that is still forming does not know its id, and so may be another.
func (j *Job) TeamOfLocked(h Header) *Team {
	if t := j.ownerOfContextLocked(h); t != nil && t.state != teamRetiring {
		return t
	}
	return nil
}

// ownerOfContextLocked is TeamOfLocked that also finds a team which is retiring.
func (j *Job) ownerOfContextLocked(h Header) *Team {
	t := j.contexts.at(h[0])
	if t == nil || t.state != teamForming && t.id != h.TeamID() {
		return nil
	}
	return t
}

// FindTeamLocked returns the team that a control message is about, even one that is retiring, or
// nil if there is none. While that cannot be known, because a team is still forming, it reports
// false. The caller must then try again from [Job.AfterFormingLocked].
func (j *Job) FindTeamLocked(h Header) (t *Team, known bool) {
	t = j.ownerOfContextLocked(h)
	return t, t == nil || t.state != teamForming
}

// AfterFormingLocked calls f once the team for which FindTeamLocked reported false has formed, or
// has failed to.
func (j *Job) AfterFormingLocked(h Header, f func()) {
	t := j.contexts.at(h[0])
	t.early = append(t.early, f)
}

// WithTeamLocked calls f on the team that a control message is about, once that has
// formed. If the team has been removed, it does nothing.
func (j *Job) WithTeamLocked(h Header, f func(*Team)) {
	switch t := j.TeamOfLocked(h); {
	case t == nil:
	case t.state == teamForming:
		j.AfterFormingLocked(h, func() { j.WithTeamLocked(h, f) })
	default:
		f(t)
	}
}
