// Package bench holds the benchmarks of "weft bench". They are defined as the OSU
// micro-benchmarks are, and use package comm as any program would.
//
// The C program in build/compare repeats their loops with MPI. A change to
// what one of them measures belongs in both.
package bench

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/weft-hpc/weft/fabric/comm"
)

// A Benchmark is one kind of measurement.
type Benchmark struct {
	Name  string
	Unit  string
	About string

	sizes      []int // in bytes; the user can choose others only if elem is set
	elem       int   // the user's sizes are rounded up to a multiple of this
	asked      []int // the sizes that the user gave with its name
	goroutines []int // for each rank, if the benchmark starts any
	needsIdle  bool  // it needs ranks beyond the first two, to be idle

	// run makes one figure, on rank 0. Ranks past the first two call it only
	// if allRanks is set.
	run      func(*rank, Figure) (float64, error)
	allRanks bool

	runInt64 func(*rank, Figure) (float64, error) // a reduction's run, on int64 and not float64
}

// word is the size of an int64 or a float64.
const word = 8

var (
	defaultSizes = []int{8, 64, 512, 4 << 10, 64 << 10, 1 << 20, 4 << 20}
	shortAndLong = []int{64, 1 << 20}
)

// All lists the benchmarks, in the order in which they run by default.
var All = []Benchmark{
	{Name: "latency", Unit: "µs", About: "half a round trip", sizes: defaultSizes, elem: 1, run: latency},
	{Name: "bandwidth", Unit: "GB/s", About: "64 messages in flight", sizes: defaultSizes, elem: 1, run: bandwidth},
	{Name: "rate", Unit: "M/s", About: "messages, 64 in flight", sizes: []int{word}, elem: 1, run: rate},
	{Name: "barrier", Unit: "µs", About: "all ranks", sizes: []int{0}, run: barrier, allRanks: true},
	{Name: "bcast", Unit: "µs", About: "each rank the root in turn", sizes: defaultSizes, elem: 1, run: bcast, allRanks: true},
	{Name: "allreduce", Unit: "µs", About: "sum of float64", sizes: defaultSizes, elem: word, run: allreduce[float64], runInt64: allreduce[int64], allRanks: true},
	{Name: "put", Unit: "µs", About: "Put and Flush", sizes: []int{word}, elem: 1, run: put, allRanks: true},
	{Name: "fetchadd", Unit: "µs", About: "FetchAdd on an int64", sizes: []int{word}, run: fetchAdd, allRanks: true},
	{Name: "posted", Unit: "µs", About: "a message, matching 10,000 posted receives in reverse", sizes: []int{word}, run: matchPosted},
	{Name: "unexpected", Unit: "µs", About: "a receive, matching 10,000 queued messages in reverse", sizes: []int{word}, run: matchUnexpected},
	{Name: "stencil", Unit: "µs", About: "a step of the heat example, by the size of a row", sizes: []int{512, 4 << 10}, run: stencil, allRanks: true},
	{Name: "blocked", Unit: "%", About: "of a core used by a rank that waits in Recv", sizes: []int{0}, run: blocked},
	{Name: "goroutines", Unit: "M/s", About: "messages in all, 64 in flight for each goroutine", sizes: []int{word}, elem: 1, goroutines: []int{1, 8, 64}, run: sharedRate},
	{Name: "overlap", Unit: "%", About: "of an Isend's time hidden behind computing", sizes: []int{16 << 20}, run: overlap},
	{Name: "turns", Unit: "µs", About: "a turn, of two ranks that each poll a word with FetchAdd", sizes: []int{word}, run: turns, allRanks: true},
	{Name: "busyget", Unit: "µs", About: "median Get from a rank that computes", sizes: []int{word}, run: busyGet, allRanks: true},
	{Name: "busypost", Unit: "µs", About: "median Post to a rank that computes, and its handler's reply", sizes: []int{word}, run: busyPost},
	{Name: "busysync", Unit: "µs", About: "median Sync send to a rank that computes", sizes: []int{word}, run: busySync},
	{Name: "busyhalo", Unit: "µs", About: "median arrival of the last of 26 Isends, whose sender computes", sizes: []int{word}, run: busyHalo},
	{Name: "busyreduce", Unit: "×", About: "an Iallreduce behind computing, against Allreduce", sizes: []int{16 << 20}, run: busyAllreduce, allRanks: true},
	{Name: "busyswap", Unit: "µs", About: "Sendrecv beside a goroutine that computes", sizes: []int{word}, run: busyExchange},
	{Name: "busyloss", Unit: "%", About: "of a core used by other threads, while a rank computes with nothing under way", sizes: []int{0}, run: busyLoss},
	{Name: "idle", Unit: "µs", About: "latency while the other ranks, all connected, wait", sizes: []int{word}, elem: 1, needsIdle: true, run: idle, allRanks: true},
	{Name: "sendrecv", Unit: "µs", About: "both ranks send and receive at once", sizes: []int{32 << 10, 1 << 20}, elem: 1, run: sendrecv},
	{Name: "face", Unit: "µs", About: "swapping a 64 × 64 × 2 face of a 66³ array of float64", sizes: []int{faceSide * faceSide * faceDepth * word}, run: face},
	{Name: "column", Unit: "µs", About: "swapping a column of 500 float64", sizes: []int{columnLength * word}, run: column},
	{Name: "wildcard", Unit: "µs", About: "a blocking send, received from any source with any tag", sizes: []int{word}, elem: 1, run: wildcard},
	{Name: "accumulate", Unit: "µs", About: "Accumulate of a sum of float64, and Flush", sizes: []int{64 << 10}, elem: word, run: accumulate, allRanks: true},
	{Name: "iallreduce", Unit: "µs", About: "Iallreduce and Wait", sizes: []int{64}, elem: word, run: iallreduce, allRanks: true},
	{Name: "reduce", Unit: "µs", About: "sum of float64, each rank the root in turn", sizes: shortAndLong, elem: word, run: reduce[float64], runInt64: reduce[int64], allRanks: true},
	{Name: "reducescatter", Unit: "µs", About: "sum of float64, by the size of the whole", sizes: shortAndLong, elem: word, run: reduceScatter[float64], runInt64: reduceScatter[int64], allRanks: true},
	{Name: "scan", Unit: "µs", About: "sum of float64, and a barrier", sizes: shortAndLong, elem: word, run: scan, allRanks: true},
	{Name: "gather", Unit: "µs", About: "by the size of the whole, each rank the root in turn", sizes: shortAndLong, elem: word, run: gather, allRanks: true},
	{Name: "scatter", Unit: "µs", About: "by the size of the whole, each rank the root in turn", sizes: shortAndLong, elem: word, run: scatter, allRanks: true},
	{Name: "allgather", Unit: "µs", About: "by the size of the whole", sizes: shortAndLong, elem: word, run: allgather, allRanks: true},
	{Name: "alltoall", Unit: "µs", About: "by the size of all that a rank sends", sizes: shortAndLong, elem: word, run: alltoall, allRanks: true},
	{Name: "split", Unit: "µs", About: "Split into even and odd ranks, and Destroy", sizes: []int{0}, run: split, allRanks: true},
}

// A Figure is the result of one benchmark at one size.
type Figure struct {
	Benchmark  string  `json:"benchmark"`
	Bytes      int     `json:"bytes"`
	Goroutines int     `json:"goroutines,omitempty"`
	Value      float64 `json:"value"`
	Unit       string  `json:"unit"`

	// If the plan asks, the nanoseconds that a cache line took to cross, and the most that a fixed loop took.
	LineBefore float64 `json:"lineBefore,omitempty"`
	LineAfter  float64 `json:"lineAfter,omitempty"`
	Loop       float64 `json:"loop,omitempty"`
}

// A Report is what "weft bench -json" prints.
type Report struct {
	Fabric  string   `json:"fabric"`
	Ranks   int      `json:"ranks"`
	Figures []Figure `json:"figures"`
}

// A Plan says what to measure. It is the same on every rank.
type Plan struct {
	Benchmarks []Benchmark   // if empty, all that suit the job's size
	Sizes      []int         // for the benchmarks that take any; if empty, their own
	Time       time.Duration // for each figure, not counting its warm-up

	// Separate has each call of a collective timed alone, after a barrier, with rank 0
	// as the root. Otherwise calls follow each other at once.
	Separate bool

	// CacheLine has ranks 0 and 1 time a bare cache line between them, and a fixed loop, before and after each figure.
	CacheLine bool
}

// Check reports whether a job of the given size can run the plan.
func (p Plan) Check(ranks int) error {
	if p.Time <= 0 {
		return fmt.Errorf("the time for a figure must be positive, not %v", p.Time)
	}
	if ranks < 2 {
		return fmt.Errorf("the benchmarks need at least 2 ranks, not %d", ranks)
	}
	for _, b := range p.Benchmarks {
		if b.needsIdle && ranks == 2 {
			return fmt.Errorf("benchmark %s needs more than 2 ranks", b.Name)
		}
	}
	return nil
}

// Run carries out the plan. Every rank calls it. On rank 0 it calls report with each
// figure as it is made.
func (p Plan) Run(ctx context.Context, world *comm.Team, report func(Benchmark, Figure)) (err error) {
	if err := p.Check(world.Size()); err != nil {
		return err
	}
	// A context that can end may cost more than one that cannot, and real
	// programs have the first kind.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	r := &rank{ctx: ctx, world: world, id: world.Rank(), budget: p.Time, separate: p.Separate}
	if p.CacheLine && r.id < 2 {
		if r.line, err = r.shareLine(); err != nil {
			return fmt.Errorf("timing a cache line: %w", err)
		}
		defer func() { err = errors.Join(err, r.line.unmap()) }()
	}

	benchmarks := p.Benchmarks
	if len(benchmarks) == 0 {
		benchmarks = slices.DeleteFunc(slices.Clone(All), func(b Benchmark) bool { return b.needsIdle && world.Size() == 2 })
	}
	// Every figure follows a barrier, and so finds the world as one that is in use.
	if err := comm.Barrier(ctx, world); err != nil {
		return err
	}
	for i, b := range benchmarks {
		figures := b.figures(p.Sizes)
		for j, f := range figures {
			if err := r.fill(b, &f); err != nil {
				return fmt.Errorf("%s, %s: %w", b.Name, FormatSize(f.Bytes), err)
			}
			if r.id == 0 {
				report(b, f)
			}
			if last := i == len(benchmarks)-1 && j == len(figures)-1; !last {
				r.collectGarbage()
			}
			if err := comm.Barrier(ctx, world); err != nil {
				return err
			}
		}
	}
	return nil
}

// fill does this rank's part in measuring a figure.
func (r *rank) fill(b Benchmark, f *Figure) (err error) {
	if r.id >= 2 && !b.allRanks {
		return nil
	}
	if r.line != nil {
		if f.LineBefore, f.Loop, err = r.line.timeCores(); err != nil {
			return err
		}
	}
	if f.Value, err = b.run(r, *f); err != nil || r.line == nil {
		return err
	}
	crossing, loop, err := r.line.timeCores()
	f.LineAfter, f.Loop = crossing, max(f.Loop, loop)
	return err
}

// figures lists what b measures, given the sizes that the user asked for.
func (b Benchmark) figures(asked []int) []Figure {
	if b.asked != nil {
		asked = b.asked
	}
	sizes := b.sizes
	if b.elem > 0 && len(asked) > 0 {
		sizes = nil
		for _, n := range asked {
			sizes = append(sizes, (n+b.elem-1)/b.elem*b.elem)
		}
		sizes = slices.Compact(sizes)
	}
	goroutines := b.goroutines
	if goroutines == nil {
		goroutines = []int{0}
	}
	var figures []Figure
	for _, n := range sizes {
		for _, g := range goroutines {
			figures = append(figures, Figure{Benchmark: b.Name, Bytes: n, Goroutines: g, Unit: b.Unit})
		}
	}
	return figures
}
