// Package gather collects what every rank of a job is doing, for one report. Any rank can be
// the root, and the others need make no call. A launcher asks through a root of its choice.
//
//	question  →              down a tree whose root is the rank that asks
//	          ←  answer      from each rank, back up the tree
//	question  →              directly, to each rank whose answer has not come
//	          ←  answer
//	end       →              after a timeout's report, by both ways
//
// A signal or a timeout often reaches all ranks at once, and any of them may be dead or stopped.
// These rules leave one to print the report:
//
//  1. A rank waits before it asks, the longer the higher it is. It does not ask if it hears a
//     question meanwhile, or has just heard one.
//  2. A root gives up when it hears the question of a lower one.
//  3. A root that hears the question of a higher one tells it to give up.
//
// Signals and timeouts do not compete with each other.
package gather

import (
	"context"
	"encoding/json"
	"math/bits"
	"sync"
	"time"

	"github.com/weft-hpc/weft/internal/report/waits"
)

const (
	// fanOut is the most children of a rank in the tree.
	fanOut = 32
	// stagger is how much longer a rank waits to ask than the rank of half its number.
	stagger = 100 * time.Millisecond
)

// An Occasion is why a report is wanted.
type Occasion uint8

// The occasions.
const (
	Signal Occasion = iota
	Timeout
	launcher
)

// RetryTime is how long a rank leaves a timeout's report to another, which may die meanwhile.
const RetryTime = 10 * time.Second

// memory is how long a question stands in for a rank's own. For a signal, that is how far apart
// the ranks may get it.
var memory = [...]time.Duration{Signal: 500 * time.Millisecond, Timeout: RetryTime}

type kind uint8

const (
	question kind = iota
	answer
	giveUp
	end
)

// A message is what one Node sends another.
type message struct {
	Kind     kind
	Occasion Occasion
	Root     int
	Round    uint64 // counts the root's questions
	Last     bool   // the job is about to be ended
	Direct   bool   // it is not relayed

	Answer Answer `json:",omitzero"`
}

// A Config is what a Node needs of its rank. A Node holds no lock while it calls these.
type Config struct {
	Rank, Size int

	// Send has another rank's Node receive a message, unless either rank has failed. It must not wait.
	Send func(to int, message []byte)
	// Describe returns what this rank is doing. Last says that the job is about to be ended.
	Describe func(last bool) *waits.Rank
	// End follows another rank's call of [Node.EndOthers].
	End func()
}

// A Node is one rank's part in gathering. It is safe for concurrent use.
type Node struct {
	cfg Config

	mu       sync.Mutex // guards the rest
	contests [launcher]contest
	rounds   uint64
	failed   map[int]string // what a report says of each rank that has failed
	forward  func(Answer)   // takes the answers to the launcher's question
	cutOff   []int          // the ranks that the last round has asked directly
}

// A contest is what a rank knows of who is making the report for an Occasion.
type contest struct {
	own     *round // nil unless this rank is
	heardAt time.Time
	heard   int // the root of the question that was heard then
}

// A round is a root's collection of the answers to one question.
type round struct {
	number  uint64
	answers chan Answer // has room for all: two from each rank, and its failure
	giveUp  context.CancelFunc
}

// NewNode returns a rank's Node, which starts no goroutine until a report is wanted.
func NewNode(cfg Config) *Node { return &Node{cfg: cfg} }

// MarkFailed notes that a rank will not answer, and what to say of it.
func (n *Node) MarkFailed(rank int, text string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.failed == nil {
		n.failed = map[int]string{}
	}
	n.failed[rank] = text
	for _, c := range n.contests {
		if c.own != nil {
			c.own.add(Answer{rank, &waits.Rank{Otherwise: text}})
		}
	}
}

func (r *round) add(a Answer) {
	select {
	case r.answers <- a:
	default: // some rank has answered more often than it was asked
	}
}

// Report returns what each rank is doing. It returns nil if another rank makes the report
// instead, or if ctx ends.
func (n *Node) Report(ctx context.Context, occasion Occasion) []waits.Rank {
	wanted := time.Now()
	if !sleep(ctx, stagger*time.Duration(bits.Len(uint(n.cfg.Rank)))) {
		return nil
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	r := n.beginRound(occasion, wanted, cancel)
	if r == nil {
		return nil
	}
	defer n.endRound(occasion)

	ranks, awaited := make([]waits.Rank, n.cfg.Size), map[int]bool{}
	for rank := range ranks {
		ranks[rank].Otherwise, awaited[rank] = Silent, true
	}
	q := message{Kind: question, Occasion: occasion, Root: n.cfg.Rank, Round: r.number, Last: occasion == Timeout}
	go n.relayAndAnswer(q)
	var cutOff []int
	Collect(ctx, ranks, awaited, r.answers, func(rank int) {
		direct := q
		direct.Direct, cutOff = true, append(cutOff, rank)
		n.send(rank, direct)
	})
	// Whoever reads the report may send the next signal, which no rank must take for this one.
	if occasion == Signal {
		sleep(ctx, memory[Signal])
	}
	if ctx.Err() != nil {
		return nil
	}
	if occasion == Timeout {
		n.mu.Lock()
		n.cutOff = cutOff
		n.mu.Unlock()
	}
	return ranks
}

// beginRound returns nil if this rank or another is seeing to a report that was wanted at some time.
func (n *Node) beginRound(occasion Occasion, wanted time.Time, giveUp context.CancelFunc) *round {
	n.mu.Lock()
	defer n.mu.Unlock()
	c := &n.contests[occasion]
	if c.own != nil || wanted.Sub(c.heardAt) < memory[occasion] {
		return nil
	}
	n.rounds++
	c.own = &round{n.rounds, make(chan Answer, 3*n.cfg.Size), giveUp}
	for rank, text := range n.failed {
		c.own.add(Answer{rank, &waits.Rank{Otherwise: text}})
	}
	return c.own
}

func (n *Node) endRound(occasion Occasion) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.contests[occasion].own = nil
}

// AskForLauncher asks all ranks, and passes each answer to forward as it comes. The launcher
// calls [Collect] itself.
func (n *Node) AskForLauncher(last bool, forward func(Answer)) {
	n.mu.Lock()
	n.forward = forward
	n.mu.Unlock()
	n.relayAndAnswer(message{Kind: question, Occasion: launcher, Root: n.cfg.Rank, Last: last})
}

// EndOthers has the other ranks call [Config.End]. It follows a Report for a Timeout.
func (n *Node) EndOthers() {
	n.mu.Lock()
	cutOff := n.cutOff
	n.mu.Unlock()
	m := message{Kind: end, Root: n.cfg.Rank}
	n.relay(m)
	m.Direct = true
	for _, rank := range cutOff {
		n.send(rank, m)
	}
}

// Receive takes a message from another rank's Node, and may wait for [Config.Describe]. It
// reports false for a message that no correct rank would send.
func (n *Node) Receive(data []byte) (wellFormed bool) {
	var m message
	if json.Unmarshal(data, &m) != nil || !n.isWellFormed(m) {
		return false
	}
	switch m.Kind {
	case question:
		n.receiveQuestion(m)
	case answer:
		n.passUp(m)
	case giveUp:
		if r := n.roundOf(m); r != nil {
			r.giveUp()
		}
	case end:
		n.relay(m)
		n.cfg.End()
	}
	return true
}

func (n *Node) isWellFormed(m message) bool {
	isRank := func(rank int) bool { return rank >= 0 && rank < n.cfg.Size }
	return m.Kind <= end && m.Occasion <= launcher && isRank(m.Root) && isRank(m.Answer.Rank) && (m.Kind != answer || m.Answer.State != nil)
}

// roundOf returns this rank's round that a message belongs to, or nil if that is over.
func (n *Node) roundOf(m message) *round {
	n.mu.Lock()
	defer n.mu.Unlock()
	if m.Occasion == launcher || n.contests[m.Occasion].own == nil || n.contests[m.Occasion].own.number != m.Round {
		return nil
	}
	return n.contests[m.Occasion].own
}

func (n *Node) receiveQuestion(q message) {
	switch prevails, isOutranked := n.hear(q); {
	case prevails:
		q.Kind = giveUp
		n.send(q.Root, q)
	case !isOutranked:
		n.relayAndAnswer(q)
	}
}

// hear notes a question. It reports whether this rank is itself a lower root, or else has just
// heard from one. In that case the lower root's question will make this one's give up, so it need
// go no further. If the lower root has died or has finished, this question comes again directly.
func (n *Node) hear(q message) (prevails, isOutranked bool) {
	if q.Occasion == launcher {
		return false, false
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	c := &n.contests[q.Occasion]
	switch {
	case c.own != nil && n.cfg.Rank < q.Root:
		return true, false
	case c.own != nil:
		c.own.giveUp()
	case c.heard < q.Root && time.Since(c.heardAt) < memory[q.Occasion] && !q.Direct:
		return false, true
	}
	c.heard, c.heardAt = q.Root, time.Now()
	return false, false
}

func (n *Node) relayAndAnswer(q message) {
	n.relay(q)
	q.Kind, q.Answer = answer, Answer{n.cfg.Rank, n.cfg.Describe(q.Last)}
	n.passUp(q)
}

// relay sends a message to this rank's children in its root's tree.
func (n *Node) relay(m message) {
	if m.Direct {
		return
	}
	first := n.position(m.Root)*fanOut + 1
	for child := first; child < min(first+fanOut, n.cfg.Size); child++ {
		n.send((m.Root+child)%n.cfg.Size, m)
	}
}

// position returns this rank's place in a root's tree, counting level by level.
func (n *Node) position(root int) int { return (n.cfg.Rank - root + n.cfg.Size) % n.cfg.Size }

// passUp brings an answer one step nearer to whoever has asked.
func (n *Node) passUp(m message) {
	switch {
	case m.Root != n.cfg.Rank && m.Direct:
		n.send(m.Root, m)
	case m.Root != n.cfg.Rank:
		parent := (n.position(m.Root) - 1) / fanOut
		n.send((m.Root+parent)%n.cfg.Size, m)
	case m.Occasion == launcher:
		n.mu.Lock()
		forward := n.forward
		n.mu.Unlock()
		if forward != nil {
			forward(m.Answer)
		}
	default:
		if r := n.roundOf(m); r != nil {
			r.add(m.Answer)
		}
	}
}

func (n *Node) send(to int, m message) {
	if to != n.cfg.Rank {
		data, _ := json.Marshal(m) // it takes every value of this type
		n.cfg.Send(to, data)
	}
}

// sleep reports false if ctx ends first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
