package recovery

// An agreement's message is a control message about its team. Its payload is the view and then the
// value's data. Its two arguments are, in bits:
//
//	number:40 sender's context:16 series:4 kind:4
//	flags:32 length of the view:32
//
// A rank that no longer has the team, or never had it, answers that it is absent.

import (
	"slices"

	"github.com/weft-hpc/weft/fabric/comm/internal/agreement"
	"github.com/weft-hpc/weft/fabric/comm/internal/core"
)

const controlAgreement core.ControlKind = 16

// absent is a further kind of message. Its number is the absent member's job rank.
const absent = agreement.Kinds

// A label is the first argument.
type label struct {
	number  uint64
	context uint16
	series  series
	kind    agreement.Kind
}

func (l label) encode() uint64 {
	return l.number<<24 | uint64(l.context)<<8 | uint64(l.series)<<4 | uint64(l.kind)
}

func decodeLabel(word uint64) label {
	return label{word >> 24, uint16(word >> 8), series(word >> 4 & 15), agreement.Kind(word & 15)}
}

func (s *teamState) send(to int, in series, m *agreement.Message) {
	t := s.team
	if !t.Job().PeersListenLocked() {
		return
	}
	if in == hearing || in == calls && m.Kind <= agreement.Contribution { // see checkNotMissing
		t.SendRevocationLocked(to)
	}
	a, b := label{m.Number, t.Context(), in, m.Kind}.encode(), uint64(m.Value.Flags)<<32|uint64(len(m.Failed))
	t.SendControlLocked(to, controlAgreement, a, b, append(core.AppendRanks(nil, m.Failed), m.Value.Data...), 0)
}

func (f *feature) receive(from int, h core.Header, payload []byte) (wellFormed bool) {
	a, b := h.Arguments()
	l, viewSize := decodeLabel(a), 4*int(uint32(b))
	if l.series >= seriesCount || l.kind > absent || viewSize > len(payload) {
		return false
	}
	if l.series == settling || l.series == hearing {
		f.noteEarlyLeaver(from)
	}
	t, known := f.job.FindTeamLocked(h)
	if !known {
		kept := slices.Clone(payload)
		f.job.AfterFormingLocked(h, func() { f.receive(from, h, kept) })
		return true
	}
	if t == nil {
		f.answerAbsent(from, h.TeamID(), l)
		return true
	}
	sender, isMember := t.RankOf(from)
	view, ok := t.DecodeRanks(payload[:viewSize])
	if !isMember || !ok {
		return false
	}
	s := stateLocked(t)
	switch {
	case l.kind != absent:
		value := agreement.Value{Flags: agreement.Flags(b >> 32), Data: slices.Clone(payload[viewSize:])}
		s.member(l.series).Receive(sender, &agreement.Message{Kind: l.kind, Number: l.number, Failed: view, Value: value})
	case l.series == calls:
		s.refuseCalls(int(l.number))
	default:
		s.member(l.series).Fail(sender)
	}
	s.advance()
	return true
}

// answerAbsent answers a message whose sender waits for this rank.
func (f *feature) answerAbsent(to int, team core.TeamID, asked label) {
	if asked.kind > agreement.Contribution || !f.job.PeersListenLocked() {
		return
	}
	if asked.series == calls && f.job.LeavesEarlyLocked() {
		return // the answer would be the call's error, which this rank's failure is not
	}
	answer := label{number: uint64(f.job.World().Rank()), series: asked.series, kind: absent}
	f.job.Worker().SendControl(to, controlAgreement, core.Header{uint64(asked.context), uint64(team), answer.encode()}, nil, 0)
}
