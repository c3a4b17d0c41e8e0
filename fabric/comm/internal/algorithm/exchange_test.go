package algorithm_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"sync"

	"github.com/weft-hpc/weft/fabric/comm/internal/algorithm"
	"github.com/weft-hpc/weft/fabric/comm/internal/datatype"
	"github.com/weft-hpc/weft/fabric/comm/internal/placement"
)

// A network is the least that an Exchange may be. Nothing is buffered: bytes move
// when a send matches its receive, so an algorithm that counts on buffering
// deadlocks, and one that reuses a buffer early sends the wrong bytes.
type network struct {
	mu        sync.Mutex // guards the rest, and each port's pending
	ports     []*port
	unmatched map[route][]transfer // all sends or all receives, oldest first
	running   int                  // members that have not returned and can go on
	failures  []string
}

type route struct{ from, to int }

type transfer struct {
	buf  []byte
	send bool
}

// A port is one member's Exchange.
type port struct {
	net     *network
	member  algorithm.Member
	combine func(acc, in uint64) uint64
	kernel  bool
	wake    sync.Cond
	pending int
	waiting bool // for its transfers
	asleep  bool // in a round or a hand-off

	hosts   *placement.Map // nil if the member has not been placed
	segment *algorithm.Segment

	messages, bytes, rounds int // a round is a Wait that has transfers
	busy                    bool
	remote                  struct{ messages, bytes int } // those sent to other hosts
	segmentRounds           int
	handOffs                uint64
}

func (n *network) failf(format string, args ...any) {
	n.failures = append(n.failures, fmt.Sprintf(format, args...))
	for _, p := range n.ports {
		p.wake.Signal()
	}
}

func (p *port) Send(to int, data []byte) {
	p.messages++
	p.bytes += len(data)
	if p.hosts != nil && p.hosts.Host(to) != p.hosts.Host(p.member.Rank) {
		p.remote.messages++
		p.remote.bytes += len(data)
	}
	p.start(route{p.member.Rank, to}, transfer{data, true})
}

func (p *port) Recv(from int, buf []byte) { p.start(route{from, p.member.Rank}, transfer{buf, false}) }

func (p *port) RecvAndWait(from int, buf []byte) bool {
	p.Recv(from, buf)
	return p.Wait()
}

func (p *port) start(r route, mine transfer) {
	n := p.net
	n.mu.Lock()
	defer n.mu.Unlock()
	p.busy = true
	queue := n.unmatched[r]
	if len(queue) == 0 || queue[0].send == mine.send {
		n.unmatched[r] = append(queue, mine)
		p.pending++
		return
	}
	n.unmatched[r] = queue[1:]
	dst, src, peer := mine.buf, queue[0].buf, n.ports[r.from]
	if mine.send {
		dst, src, peer = src, dst, n.ports[r.to]
	}
	copy(dst, src)
	if len(dst) != len(src) {
		n.failf("%d sent %d bytes, and %d expected %d", r.from, len(src), r.to, len(dst))
	}
	peer.pending--
	if peer.pending == 0 && peer.waiting {
		peer.waiting = false
		n.running++
		peer.wake.Signal()
	}
}

func (p *port) Wait() bool {
	n := p.net
	n.mu.Lock()
	defer n.mu.Unlock()
	if p.busy {
		p.rounds++
		p.busy = false
	}
	if p.pending > 0 && n.failures == nil {
		p.waiting = true
		n.stop()
	}
	for p.waiting && n.failures == nil {
		p.wake.Wait()
	}
	return n.failures == nil
}

func (p *port) Failed() bool {
	p.net.mu.Lock()
	defer p.net.mu.Unlock()
	return p.net.failures != nil
}

// RunRound always sleeps if it must wait, so that a lost wake-up is a deadlock.
func (p *port) RunRound(data []byte) bool {
	n, s := p.net, p.segment
	n.mu.Lock()
	defer n.mu.Unlock()
	p.segmentRounds++
	s.Publish(7, data)
	for !s.RoundOver() && n.failures == nil { // a member that is still in the last round may wake this one early
		s.RequestWakeUp()
		p.sleep()
	}
	for index := range s.TakeWakeUpRequests() {
		n.ports[p.hosts.Member(p.hosts.Host(p.member.Rank), index)].wakeUp()
	}
	return n.failures == nil
}

// sleep and wakeUp need the network's lock.
func (p *port) sleep() {
	p.asleep = true
	p.net.stop()
	for p.asleep && p.net.failures == nil {
		p.wake.Wait()
	}
}

func (p *port) wakeUp() {
	if p.asleep {
		p.asleep = false
		p.net.running++
		p.wake.Signal()
	}
}

// Produce takes each hand-off for a collective of its own, as Consume does.
func (p *port) Produce(consumer int, data []byte) bool {
	rings := p.member.Rings
	p.handOffs++
	inSlot := rings.Produce(consumer, p.handOffs, 7, data)
	p.net.mu.Lock()
	for rank := range p.segment.SleepersIn(p.handOffs) {
		p.net.ports[rank].wakeUp()
	}
	p.net.mu.Unlock()
	for rank := range rings.Members(consumer).All {
		if !inSlot {
			p.Send(rank, data)
		}
	}
	return p.Wait()
}

func (p *port) Consume(producer int, buf []byte) bool {
	rings := p.member.Rings
	p.handOffs++
	rings.BeginConsuming(producer, p.handOffs, 7, buf)
	if p.handOffs%2 == 0 && rings.Spin(buf) {
		return true
	}
	for rings.Consuming() && !p.Failed() {
		rank, delivery := rings.Next()
		switch part := rings.Part(buf, rank); delivery {
		case algorithm.InSlot:
			rings.Take(part)
		case algorithm.Diverted:
			p.Recv(rank, part)
			rings.Take(nil)
		case algorithm.Pending:
			p.net.mu.Lock()
			p.segment.NoteSleep(p.handOffs, 7)
			if rings.IsAwaited(rank) {
				p.sleep()
			}
			p.net.mu.Unlock()
		case algorithm.Mismatched:
			panic(fmt.Sprintf("member %d finds a mismatch with %d", p.member.Rank, rank))
		}
	}
	return p.Wait()
}

// stop notes that a member waits or has returned.
func (n *network) stop() {
	n.running--
	if n.running > 0 || n.failures != nil {
		return
	}
	for _, p := range n.ports {
		if p.pending > 0 || p.asleep {
			n.failf("deadlock: member %d has %d transfers that nobody will match; in a round: %v", p.member.Rank, p.pending, p.asleep)
		}
	}
}

func (p *port) Scratch(size int) []byte {
	// A reduction may need two elements for each level of the tree.
	if limit := max(p.member.ScratchLimit, 16*p.member.ElemSize); size > limit {
		p.net.mu.Lock()
		defer p.net.mu.Unlock()
		p.net.failf("member %d asked for %d bytes of scratch, over the limit of %d", p.member.Rank, size, limit)
	}
	return junk(size)
}

func (p *port) Combine(acc, in []byte) {
	if len(acc) != len(in) || len(acc)%p.member.ElemSize != 0 {
		panic(fmt.Sprintf("combining %d bytes with %d, in elements of %d", len(acc), len(in), p.member.ElemSize))
	}
	if p.combine != nil {
		combineWords(acc, in, p.combine)
	}
}

func (p *port) HasKernel() bool { return p.kernel }

func (p *port) RunKernel(dst, lower, upper []byte) {
	for _, operand := range [][]byte{lower, upper} {
		if offset, overlap := datatype.Overlap(dst, operand); !p.kernel || len(operand) != len(dst) || overlap && offset != 0 {
			panic("a kernel has been misused")
		}
	}
	result := bytes.Clone(lower)
	p.Combine(result, upper)
	copy(dst, result)
}

func (*port) Copy(dst, src []byte) int { return copy(dst, src) }

// A team describes the members of one run.
type team struct {
	size, limit, elem int
	combine           func(acc, in uint64) uint64

	hosts   *placement.Map      // nil for members that know nothing of hosts
	shares  func(host int) bool // which hosts have a segment
	traits  algorithm.HostTraits
	freedom algorithm.Freedom

	scheduled uint8 // a bit for each rank, modulo 8, on which call runs a Schedule
	kernels   uint8 // the same, for those whose reduction has a kernel
}

func everyHost(int) bool { return true }

// place gives a member the team's placement, and its view of its host's memory.
func (tm team) place(p *port, memory map[int][]byte) {
	p.hosts = tm.hosts
	onHost, host := p.member.Place(tm.hosts), tm.hosts.Host(p.member.Rank)
	if onHost == nil || tm.shares == nil || !tm.shares(host) {
		return
	}
	ringsStart := algorithm.SegmentSize(onHost.Size, tm.limit)
	if memory[host] == nil {
		memory[host] = make([]byte, ringsStart+onHost.RingsSize())
	}
	p.segment = algorithm.NewSegment(memory[host], onHost.Rank, onHost.Size, tm.limit)
	p.segment.HostTraits = tm.traits
	onHost.Segment = p.segment
	if onHost.RingsSize() > 0 {
		onHost.Rings = algorithm.NewRings(memory[host][ringsStart:], onHost.Rank, onHost.Size)
	}
}

// A failer is a testing.T or a rapid.T.
type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

// run calls f as every member, and returns their ports.
func (tm team) run(t failer, what string, f func(m *algorithm.Member) (got, want []byte)) []*port {
	t.Helper()
	n := &network{unmatched: make(map[route][]transfer), running: tm.size}
	memory := map[int][]byte{}
	for rank := range tm.size {
		p := &port{net: n, combine: tm.combine, kernel: tm.kernels>>(rank%8)&1 != 0, wake: sync.Cond{L: &n.mu}}
		p.member = algorithm.Member{Exchange: p, Rank: rank, Size: tm.size, ScratchLimit: tm.limit, ElemSize: max(tm.elem, 1), Freedom: tm.freedom}
		if tm.hosts != nil {
			tm.place(p, memory)
		}
		n.ports = append(n.ports, p)
	}
	var members sync.WaitGroup
	for rank, p := range n.ports {
		members.Go(func() {
			got, want := f(&p.member)
			right := bytes.Equal(got, want)
			n.mu.Lock()
			defer n.mu.Unlock()
			if n.failures == nil && (!right || p.pending > 0) {
				n.failf("member %d returned with %d transfers pending; result right: %v", rank, p.pending, right)
			}
			n.stop()
		})
	}
	members.Wait()
	if n.failures != nil {
		t.Fatalf("%s among %d members with a limit of %d: %s", what, tm.size, tm.limit, n.failures[0])
	}
	return n.ports
}

func combineWords(acc, in []byte, f func(acc, in uint64) uint64) {
	le := binary.LittleEndian
	for i := 0; i < len(acc); i += 8 {
		le.PutUint64(acc[i:], f(le.Uint64(acc[i:]), le.Uint64(in[i:])))
	}
}

func junk(n int) []byte { return bytes.Repeat([]byte{0xa5}, n) }

var noise = func() []byte {
	b := make([]byte, 4<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b)
	return b
}()

// input returns n bytes that are a rank's own, and are not to be changed.
func input(rank, n int) []byte { return noise[rank*1009:][:n:n] }

func indexed(blocks [][]byte) func(int) []byte { return func(i int) []byte { return blocks[i] } }
