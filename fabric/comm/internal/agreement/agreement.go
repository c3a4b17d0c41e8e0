// Package agreement lets the living members of a team decide on one value, while any of them may
// fail. It is a state machine that only sends messages, so that a simulation can drive it.
//
// The algorithm is the early returning agreement of Herault, Bouteiller, Bosilca, Gamell,
// Teranishi, Parashar and Dongarra, "Practical scalable consensus for pseudo-synchronous
// distributed systems", SC 2015. With no failure it is a reduce and a broadcast:
//
//	contribution  ↑   to the parent, once the member has started and has its children's
//	decision      ↓   from the root, to each child
//
// To save a step, the root gives its last child all the other contributions in place of the decision.
//
// A member goes on as soon as it has the decision, but keeps it, to answer any member whose
// parent fails before passing it on.
//
// That paper assumes that a member which is reported as failed has stopped. Here it may only be
// out of one peer's reach, so a member's view, the set of those that it takes to have failed, has
// three more rules:
//
//   - Every message has its sender's view, which the receiver adds to its own. A member that is in
//     its own view is out, and no member listens to one that is in its view.
//   - A contribution or a decision counts only if its sender's view is the receiver's.
//   - So when its view grows, a member sends a notice to its neighbours, and contributes afresh.
//
// Two members that are not in each other's views then decide alike. For a root to decide in some
// view, everyone outside that view must have contributed in it, and so had no earlier decision.
// From then on they listen only to each other.
package agreement

import "slices"

// A Value is what members contribute, and what they decide on.
type Value struct {
	Flags Flags  // of all the contributions together
	Data  []byte // of each contribution, in the order of the ranks
}

// Flags are the bits of a [Value].
type Flags uint32

const (
	// Partial is set in a decision that lacks some member's contribution.
	Partial Flags = 1 << iota

	// Uniform asks that even a member which fails as soon as it has the result has had the same
	// one as the rest. That takes a second, empty agreement.
	Uniform

	// FirstFreeFlag and the higher bits are the caller's.
	FirstFreeFlag
)

// A Kind is a type of [Message].
type Kind uint8

// The kinds of message.
const (
	Notice       Kind = iota // the sender has started this agreement, in this view
	Contribution             // of the sender's whole subtree
	Decision
	Dismissal // its view is one rank, the sender or the receiver, which is out
	Watch     // the sender wants a notice of the next agreement
	Kinds     // is their number
)

// A Message goes from one member to another. Those between two members must arrive in order.
type Message struct {
	Kind   Kind
	Number uint64 // of the agreement, from 1
	Failed []int  // the sender's view, ascending
	Value  Value
}

// A Member is one rank's part in a team's agreements. They happen one at a time.
type Member struct {
	tree
	send func(to int, m *Message)
	out  Message // which send is given, so that none is allocated

	started, decided uint64 // the numbers of the last agreements that it has
	wanted           uint64 // the highest that another member is known to have started

	own         Value
	contributed bool  // to the parent, in this agreement and view
	introduced  bool  // the neighbours have had a notice of this view
	decision    Value // of agreement number decided
	result      Value // the same, unless that only made the one before it uniform
	confirming  bool
}

// New returns a member that knows of no failure. Send must neither keep the message nor call the
// Member. If its peer has failed, the caller must come to know that, and call [Member.Fail].
func New(rank, size int, send func(to int, m *Message)) *Member {
	m := &Member{tree: tree{rank: rank, size: size, radix: radix}, send: send}
	m.build()
	return m
}

// Started returns the number of the last agreement that the member has started.
func (m *Member) Started() uint64 { return m.started }

// Decided returns the number of the last agreement whose decision it has.
func (m *Member) Decided() uint64 { return m.decided }

// Wanted returns the highest number that another member is known to have started.
func (m *Member) Wanted() uint64 { return m.wanted }

// Busy reports whether it has yet to get the result of what it has started.
func (m *Member) Busy() bool { return m.started > m.decided }

// Result returns that of the last Start, once the member is not busy.
func (m *Member) Result() Value { return m.result }

// Failed returns the member's view, which the caller must not change.
func (m *Member) Failed() []int { return m.failed }

// Out reports whether the member is in its own view. It then decides nothing more.
func (m *Member) Out() bool { return m.isOut }

// Awaited returns the neighbours that a busy member waits for.
func (m *Member) Awaited() (ranks []int) {
	if m.contributed {
		return []int{m.above()}
	}
	for _, c := range m.children {
		if c.number != m.started {
			ranks = append(ranks, c.rank)
		}
	}
	return ranks
}

// Start contributes to the next agreement. The member must not be busy.
func (m *Member) Start(v Value) {
	m.started++
	m.own, m.contributed = v, false
	m.advance()
}

// Join contributes nothing to the agreement with a later number, in place of any that is under way.
// It sends a notice, from which the neighbours learn that this agreement is [Member.Wanted].
func (m *Member) Join(number uint64) {
	m.started, m.introduced = number-1, false
	m.Start(Value{})
}

// WatchForNext makes sure that Wanted shows a later agreement, if the other members start one.
func (m *Member) WatchForNext() {
	if m.started > 0 && !m.isOut { // the first agreement has notices anyway
		m.sendToNeighbours(none, Watch, m.started, Value{})
	}
}

// Fail adds a member to the view. That may be this member, which then tells its neighbours.
func (m *Member) Fail(rank int) {
	if !m.isOut && !m.hasFailed(rank) {
		m.merge([]int{rank})
		m.advance()
	}
}

// Receive takes a message, and keeps its Value.
func (m *Member) Receive(from int, msg *Message) {
	if m.isOut || m.hasFailed(from) {
		if msg.Kind != Dismissal {
			m.dismiss(from)
		}
		return
	}
	if len(msg.Failed) > 0 {
		m.adopt(from, msg.Failed)
	}
	if m.isOut {
		return
	}
	sameView := len(msg.Failed) == len(m.failed)
	switch msg.Kind {
	case Watch:
		m.introduced = false
	case Decision:
		if sameView && m.Busy() && msg.Number == m.started {
			m.decide(from, msg.Value)
		}
	case Notice, Contribution:
		m.wanted = max(m.wanted, msg.Number)
		if msg.Number == m.decided {
			m.sendTo(from, Decision, m.decided, m.decision)
		} else if c := m.child(from); c != nil && sameView && msg.Kind == Contribution {
			c.number, c.value = msg.Number, msg.Value
		}
	}
	m.advance()
}

// adopt merges a peer's view. A neighbour in that view may be alive, and must not wait for this member.
func (m *Member) adopt(from int, view []int) {
	news := slices.DeleteFunc(slices.Clone(view), m.hasFailed)
	if len(news) == 0 {
		return
	}
	for _, rank := range news {
		if rank != from && (rank == m.parent || m.child(rank) != nil) {
			m.sendDismissal(rank, rank)
		}
	}
	m.merge(news)
}

// merge adds ranks to the view, and so forgets all that was contributed in the old one.
func (m *Member) merge(news []int) {
	m.isOut = slices.Contains(news, m.rank)
	if m.isOut {
		for rank := range m.neighbours {
			m.dismiss(rank)
		}
		return
	}
	m.failed = append(m.failed, news...)
	slices.Sort(m.failed)
	m.build()
	m.introduced, m.contributed = false, false
}

// advance does what a busy member can.
func (m *Member) advance() {
	if m.isOut || !m.Busy() {
		return
	}
	if !m.introduced {
		m.introduced = true
		m.sendToNeighbours(none, Notice, m.started, Value{})
	}
	for i := range m.children {
		if m.children[i].number != m.started {
			return
		}
	}
	if m.above() == none {
		m.decide(none, m.combine())
		return
	}
	if !m.contributed {
		m.contributed = true
		m.sendTo(m.above(), Contribution, m.started, m.combine())
	}
	if m.partner.number == m.started {
		lower, higher := m.combine(), m.partner.value
		if m.partner.rank < m.rank {
			lower, higher = higher, lower
		}
		m.decide(m.partner.rank, Value{lower.Flags | higher.Flags, slices.Concat(lower.Data, higher.Data)})
	}
}

func (m *Member) combine() Value {
	sum := Value{m.own.Flags, slices.Clip(m.own.Data)}
	if len(m.failed) > 0 {
		sum.Flags |= Partial
	}
	for i := range m.children {
		v := &m.children[i].value
		sum.Flags |= v.Flags
		sum.Data = append(sum.Data, v.Data...)
	}
	return sum
}

// decide takes the decision, which may have come from a child, and passes it on.
func (m *Member) decide(from int, v Value) {
	m.decided, m.decision = m.started, v
	m.sendToNeighbours(from, Decision, m.decided, v)
	if !m.confirming {
		m.result = v
	}
	m.confirming = v.Flags&Uniform != 0
	if m.confirming {
		m.Start(Value{})
	}
}

// dismiss tells a peer that this member is out, or else that the peer is.
func (m *Member) dismiss(peer int) {
	if m.isOut {
		m.sendDismissal(peer, m.rank)
	} else {
		m.sendDismissal(peer, peer)
	}
}

func (m *Member) sendDismissal(to, out int) {
	m.out = Message{Kind: Dismissal, Failed: []int{out}}
	m.send(to, &m.out)
}

func (m *Member) sendToNeighbours(except int, kind Kind, number uint64, v Value) {
	for rank := range m.neighbours {
		if rank != except {
			m.sendTo(rank, kind, number, v)
		}
	}
}

func (m *Member) sendTo(rank int, kind Kind, number uint64, v Value) {
	m.out = Message{kind, number, m.failed, v}
	m.send(rank, &m.out)
}
