package stress

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric/comm"
)

const (
	maxSize = 1 << 21
	nobody  = -1
)

// A workload is one member's part in a seeded series of steps on a team, which
// covers every kind of operation and checks all data.
//
// Members take every step whatever has failed, and no context ever ends. So what
// does not need the victim must succeed, and what does must return by itself.
type workload struct {
	t      exitOnFailure
	ctx    context.Context
	team   *comm.Team // ranked as the job is
	victim int        // the member that may die, or nobody
	seed   uint64

	steps []func(*workload)
	lane  int // keeps its tags from those of other workloads on the team

	rng  *rand.Rand // every member draws the same from it
	step int

	window *comm.Window[uint64] // a slot for each origin: a counter, then data
	added  []uint64             // by target, to our counter there

	posts   uint64          // to each member
	handled []atomic.Uint64 // by sender
}

const slotSize = 1 + 1<<15

func newWorkload(ctx context.Context, team *comm.Team, seed uint64, victim int) *workload {
	w := &workload{
		ctx: ctx, team: team, victim: victim, seed: seed, steps: steps,
		added: make([]uint64, team.Size()), handled: make([]atomic.Uint64, team.Size()),
	}
	var err error
	w.window, err = comm.NewWindow[uint64](ctx, team, team.Size()*slotSize)
	require.NoError(w.t, err)
	require.NoError(w.t, team.Handle(0, w.handle))
	return w
}

var (
	messageSteps = []func(*workload){
		(*workload).exchange, (*workload).burst, (*workload).probe, (*workload).wildcard, (*workload).persistent,
	}
	steps = slices.Concat(messageSteps, []func(*workload){
		(*workload).allreduce, (*workload).bcast, (*workload).alltoallv, (*workload).overlap,
		(*workload).split, (*workload).newWindow, (*workload).access, (*workload).post,
	})
)

// next takes a step. Each run of len(w.steps) has them all, in some order.
func (w *workload) next() {
	order := rand.New(rand.NewPCG(w.seed, uint64(w.step/len(w.steps)))).Perm(len(w.steps))
	w.rng = rand.New(rand.NewPCG(^w.seed, uint64(w.step)))
	w.steps[order[w.step%len(w.steps)]](w)
	w.step++
}

func (w *workload) tag() int { return w.lane<<20 + w.step%(1<<20) }

// size draws a length up to limit, as likely to be of one protocol as another.
func (w *workload) size(limit int) int { return w.rng.IntN(limit>>w.rng.IntN(16) + 1) }

// ring draws a distance, and returns the members that far before and after this one.
func (w *workload) ring() (from, to int) {
	n, d := w.team.Size(), w.rng.IntN(w.team.Size())
	return (w.team.Rank() + n - d) % n, (w.team.Rank() + d) % n
}

// noise returns bytes that depend on all of keys.
func noise(n int, keys ...int) []byte {
	var state uint64
	for _, key := range keys {
		state = state*1_000_003 + uint64(key)
	}
	source, data := rand.NewPCG(state, uint64(n)), make([]byte, 0, n+8)
	for len(data) < n {
		data = binary.LittleEndian.AppendUint64(data, source.Uint64())
	}
	return data[:n]
}

// data returns what a member sends in this step.
func (w *workload) data(n, from int) []byte { return noise(n, int(w.seed), w.step, from) }

func (w *workload) verify(got []byte, n, from int) {
	require.True(w.t, bytes.Equal(w.data(n, from), got), "step %d: %d bytes from rank %d are wrong", w.step, n, from)
}

// with reports whether an operation with a peer succeeded. It may fail only by
// that peer's death.
func (w *workload) with(peer int, err error) bool {
	if err == nil {
		return true
	}
	var death *comm.PeerError
	require.ErrorAs(w.t, err, &death, "step %d", w.step)
	require.True(w.t, peer == w.victim && death.Rank == w.victim, "step %d, with rank %d: %v", w.step, peer, err)
	return false
}

// together is with, for a collective that the victim is part of.
func (w *workload) together(err error) bool {
	if w.victim != nobody && errors.Is(err, comm.ErrTeamBroken) {
		return false
	}
	return w.with(w.victim, err)
}

func (w *workload) wait(peer int, r *comm.Request) bool { return w.with(peer, comm.WaitAll(w.ctx, r)) }

// send starts this step's message, in any mode.
func (w *workload) send(n, to int) *comm.Request {
	modes := [][]comm.Opt{nil, nil, {comm.Sync}, {comm.Buffered}}
	return comm.Isend(w.team, w.data(n, w.team.Rank()), to, w.tag(), modes[w.rng.IntN(len(modes))]...)
}

func (w *workload) recv(n, from int) {
	buf := make([]byte, n)
	if _, err := comm.Recv(w.ctx, w.team, buf, from, w.tag()); w.with(from, err) {
		w.verify(buf, n, from)
	}
}

func (w *workload) exchange() {
	from, to := w.ring()
	n := maxSize - w.size(maxSize)
	sent := w.send(n, to)
	w.recv(n, from)
	w.wait(to, sent)
}

// burst has many messages under way at once, which must keep their order.
func (w *workload) burst() {
	from, to := w.ring()
	sizes, sent := make([]int, 24), []*comm.Request(nil)
	for i := range sizes {
		sizes[i] = w.size(maxSize / 4)
		sent = append(sent, w.send(sizes[i], to))
	}
	for _, n := range sizes {
		w.recv(n, from)
	}
	for _, r := range sent {
		w.wait(to, r)
	}
}

func (w *workload) probe() {
	from, to := w.ring()
	n := w.size(maxSize)
	defer w.wait(to, w.send(n, to))
	status, err := comm.Probe(w.ctx, w.team, from, w.tag())
	if !w.with(from, err) {
		return
	}
	require.Equal(w.t, comm.Status{Source: from, Tag: w.tag(), Bytes: n}, status)
	m, err := comm.Mprobe(w.ctx, w.team, from, w.tag())
	if !w.with(from, err) {
		return
	}
	buf := make([]byte, n)
	if _, err := comm.Mrecv(w.ctx, m, buf); w.with(from, err) {
		w.verify(buf, n, from)
	}
}

// wildcard receives from any rank, and by name if a death has ended that.
func (w *workload) wildcard() {
	from, to := w.ring()
	n := w.size(maxSize)
	withdrawn := comm.Irecv(w.team, make([]byte, 8), w.team.Rank(), comm.MaxTag)
	defer w.wait(to, w.send(n, to))
	require.True(w.t, withdrawn.Cancel())
	if got, _, err := comm.RecvNew[byte](w.ctx, w.team, comm.AnySource, w.tag()); w.with(w.victim, err) {
		w.verify(got, n, from)
	} else {
		w.recv(n, from)
	}
}

// persistent sends the first half of a buffer twice, through a layout.
func (w *workload) persistent() {
	from, to := w.ring()
	n := 1 + w.size(maxSize/4)
	buf := make([]byte, n)
	send := comm.SendInit(w.team, append(w.data(n, w.team.Rank()), buf...), to, w.tag(), comm.Strided(1, n, 2*n))
	recv := comm.RecvInit(w.team, buf, from, w.tag())
	for range 2 {
		clear(buf)
		receiving, sending := w.with(from, recv.Start()), w.with(to, send.Start())
		if receiving && w.with(from, comm.FinishAll(w.ctx, recv)) {
			w.verify(buf, n, from)
		}
		if sending {
			w.with(to, comm.FinishAll(w.ctx, send))
		}
	}
}

// xorOf returns the reduction of the first few members' data.
func (w *workload) xorOf(n, members int) []byte {
	sum := make([]byte, n)
	for rank := range members {
		comm.Xor(sum, w.data(n, rank))
	}
	return sum
}

func (w *workload) allreduce() {
	n, rank := w.size(maxSize/2), w.team.Rank()
	got := make([]byte, n)
	if w.together(comm.Allreduce(w.ctx, w.team, got, w.data(n, rank), comm.Xor)) {
		require.True(w.t, bytes.Equal(w.xorOf(n, w.team.Size()), got), "step %d: allreduce", w.step)
	}
	if share := n / w.team.Size(); w.together(comm.ReduceScatter(w.ctx, w.team, got[:share], w.data(n, rank)[:share*w.team.Size()], comm.Xor)) {
		require.True(w.t, bytes.Equal(w.xorOf(n, w.team.Size())[rank*share:][:share], got[:share]), "step %d: reduce-scatter", w.step)
	}
	if w.together(comm.Scan(w.ctx, w.team, got, w.data(n, rank), comm.Xor)) {
		require.True(w.t, bytes.Equal(w.xorOf(n, rank+1), got), "step %d: scan", w.step)
	}
}

func (w *workload) bcast() {
	n, root := w.size(maxSize), w.rng.IntN(w.team.Size())
	buf := w.data(n, w.team.Rank())
	if w.together(comm.Bcast(w.ctx, w.team, buf, root)) {
		w.verify(buf, n, root)
	}
	if all, err := comm.Gatherv(w.ctx, w.team, w.data(n/8, w.team.Rank()), root); w.together(err) {
		for from, got := range all {
			w.verify(got, n/8, from)
		}
	}
}

func (w *workload) alltoallv() {
	n, rank := w.size(maxSize/4), w.team.Rank()
	out := make([][]byte, w.team.Size())
	for to := range out {
		out[to] = w.data(n+to, rank)
	}
	if in, err := comm.Alltoallv(w.ctx, w.team, out); w.together(err) {
		require.Len(w.t, in, len(out))
		for from, got := range in {
			w.verify(got, n+rank, from)
		}
	}
}

// overlap runs messages beside collectives that do not block.
func (w *workload) overlap() {
	n := w.size(maxSize / 8)
	all := make([]byte, n*w.team.Size())
	gather, barrier := comm.Iallgather(w.team, all, w.data(n, w.team.Rank())), comm.Ibarrier(w.team)
	w.exchange()
	if w.together(comm.WaitAll(w.ctx, gather)) {
		for from := range w.team.Size() {
			w.verify(all[from*n:][:n], n, from)
		}
	}
	w.together(comm.WaitAll(w.ctx, barrier))
}

func (w *workload) split() {
	colors := 1 + w.rng.IntN(2)
	color := w.team.Rank() % colors
	child, err := w.team.Split(w.ctx, color, -w.team.Rank())
	if !w.together(err) {
		return
	}
	count := []int{1}
	if w.together(comm.Allreduce(w.ctx, child, count, count, comm.Sum)) {
		require.Equal(w.t, (w.team.Size()-color+colors-1)/colors, count[0])
	}
	w.together(child.Destroy(w.ctx))
}

func (w *workload) newWindow() {
	from, to := w.ring()
	n := w.size(maxSize / 2)
	window, err := comm.NewWindow[byte](w.ctx, w.team, n)
	if !w.together(err) {
		return
	}
	w.with(to, window.Put(w.ctx, w.data(n, w.team.Rank()), to, 0))
	if w.together(window.Fence(w.ctx)) {
		w.verify(window.Local(), n, from)
	}
	w.together(window.Free(w.ctx))
}

// access writes to this member's slot on each, and reads it back.
func (w *workload) access() {
	counter := w.team.Rank() * slotSize
	for to := range w.team.Size() {
		put := make([]uint64, w.size(slotSize-1))
		for i := range put {
			put[i] = uint64(w.step)<<32 + uint64(counter+i)
		}
		got := make([]uint64, len(put))
		if !w.with(to, w.window.Put(w.ctx, put, to, counter+1)) ||
			!w.with(to, comm.Accumulate(w.ctx, w.window, []uint64{2}, to, counter, comm.AccumSum)) ||
			!w.with(to, w.window.Flush(w.ctx, to)) ||
			!w.wait(to, w.window.Iget(got, to, counter+1)) {
			continue
		}
		require.True(w.t, slices.Equal(put, got), "step %d: a get from rank %d is not what was put", w.step, to)
		if old, err := comm.FetchAdd(w.ctx, w.window, to, counter, 1); w.with(to, err) {
			require.Equal(w.t, w.added[to]+2, old, "step %d: the counter on rank %d", w.step, to)
			w.added[to] += 3
		}
	}
}

func (w *workload) post() {
	for range 4 {
		payload := noise(w.size(maxSize/4), int(w.posts), w.team.Rank())
		for to := range w.team.Size() {
			w.with(to, w.team.Post(w.ctx, to, 0, payload))
		}
		w.posts++
	}
	if w.together(w.team.Quiesce(w.ctx)) {
		for from := range w.handled {
			require.GreaterOrEqual(w.t, w.handled[from].Load(), w.posts, "step %d: posts from rank %d", w.step, from)
		}
	}
}

func (w *workload) handle(_ context.Context, from int, payload []byte) error {
	i := w.handled[from].Add(1) - 1
	require.True(w.t, bytes.Equal(noise(len(payload), int(i), from), payload), "post %d from rank %d is wrong", i, from)
	return nil
}

// awaitPosts waits for those of every member but the victim.
func (w *workload) awaitPosts() {
	for from := range w.handled {
		for from != w.victim && w.handled[from].Load() < w.posts {
			time.Sleep(time.Millisecond)
		}
	}
}
