// Package fabrictest checks that a [fabric.Fabric] keeps the promises in its
// documentation.
//
// The author of a back end calls [RunLocal] from a test:
//
//	func TestConformance(t *testing.T) {
//		if err := fabrictest.RunLocal(t.Context(), mine.Open, "", 3); err != nil {
//			t.Fatal(err)
//		}
//	}
//
// [RunLaunched] runs the same suite across processes, as one rank of a job that a
// launcher started. If every rank's fabric implements [fabric.RMA], further cases test that.
// The cases and their names may change from one release to the next.
//
// The package imports no back end, and not package testing.
package fabrictest

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/bootstrap"
)

// A Result is the outcome of one case on one rank.
type Result struct {
	Name    string        // the case's, which may change between releases
	Elapsed time.Duration // on this rank
	Err     error         // nil if the case passed
}

// Run opens a fabric, runs the suite on it and closes it. Every rank of the
// job calls it, with a Config that is complete but for Wake and Failed.
//
// It calls report, unless that is nil, after each case. It stops at the first
// case that fails or takes more than half a minute, and returns that error.
// The rank then leaves the job, so the others stop too, most with an error
// that matches [fabric.ErrPeerFailed].
//
// A rank exchanges messages with O(log Size) others, and no rank is made to
// fail.
func Run(ctx context.Context, open fabric.Opener, cfg fabric.Config, report func(Result)) error {
	if report == nil {
		report = func(Result) {}
	}
	return plan{open: open, cases: healthy, timeout: caseTimeout}.run(ctx, cfg, cfg.Bootstrap, report)
}

// RunLaunched joins the job that this process was launched in, as comm.Init does, and
// calls [Run] with name as the [fabric.Config.Name]. With no launcher the job has one
// rank. It returns nil only if every rank has passed.
//
// A process can join its job once. So call it from a program or from one test, and start
// that with a launcher:
//
//	go test -exec 'weft run -n 3' -run TestAcrossProcesses
func RunLaunched(ctx context.Context, open fabric.Opener, name string) error {
	session, err := bootstrap.Open(ctx)
	if err != nil {
		return err
	}
	if err := Run(ctx, open, configOf(session, name, slog.Default()), nil); err != nil {
		return err // and the launcher takes this rank's exit for the failure that it is
	}
	if err := session.Barrier(ctx); err != nil {
		return err
	}
	return session.Close(ctx)
}

func configOf(s bootstrap.Session, name string, logger *slog.Logger) fabric.Config {
	id := s.Identity()
	return fabric.Config{
		Name: name, Rank: id.Rank, Size: id.Size, LocalSize: id.LocalSize,
		Secret: id.Secret, Bootstrap: s, Logger: logger.With("rank", id.Rank),
	}
}

// RunLocal runs the suite on a job of n goroutines, with name as their
// [fabric.Config.Name], and returns the first error. If n is at least two, it
// goes on to further jobs, in which a rank leaves early.
func RunLocal(ctx context.Context, open fabric.Opener, name string, n int) error {
	if n < 1 || n >= fabric.MaxRanks {
		return fmt.Errorf("a job has 1 to %d ranks, not %d", fabric.MaxRanks-1, n)
	}
	var hasRMA atomic.Bool
	inspect := func(ctx context.Context, cfg fabric.Config) (fabric.Fabric, error) {
		f, err := open(ctx, cfg)
		_, ok := f.(fabric.RMA)
		hasRMA.Store(ok)
		return f, err
	}
	err := plan{open: inspect, cases: healthy, timeout: caseTimeout}.runLocal(ctx, name, n)
	last := fatal
	if hasRMA.Load() {
		last = append(slices.Clip(fatal), fatalOneSided)
	}
	for i := 0; err == nil && n > 1 && i < len(last); i++ {
		err = plan{open: open, cases: last[i : i+1], timeout: caseTimeout}.runLocal(ctx, name, n)
	}
	return err
}

// caseTimeout is how long a case may take.
const caseTimeout = 30 * time.Second

// A testCase is run by every rank at once. It leaves no message unreceived.
type testCase struct {
	name string
	run  func(*rank)
}

// healthy are the cases in which no rank fails. They share one job, from first contact to
// Close.
var healthy = []testCase{
	{"Connect", testConnect},
	{"Info", testInfo},
	{"Eager", testEager},
	{"Sizes", testSizes},
	{"Self", testSelf},
	{"Envelopes", testEnvelopes},
	{"Wildcards", testWildcards},
	{"AnySource", testAnySource},
	{"Isolation", testIsolation},
	{"Order", testOrder},
	{"Unmatched", testUnmatched},
	{"Outstanding", testOutstanding},
	{"AllToAll", testAllToAll},
	{"Sync", testSync},
	{"More", testMore},
	{"Truncation", testTruncation},
	{"Probe", testProbe},
	{"Claim", testClaim},
	{"Discard", testDiscard},
	{"CancelRecv", testCancelRecv},
	{"CancelRace", testCancelRace},
	{"CancelSend", testCancelSend},
	{"Flush", testFlush},
	{"FlushAll", testFlushAll},
	{"FlushAndStop", testFlushAndStop},
	{"Wake", testWake},
	{"WakeSender", testWakeSender},
	{"Poll", testPoll},
	{"Reentry", testReentry},
	{"Collection", testCollection},
	{"Close", testClose},
}

// fatal are the cases that each need a job of their own, of at least two ranks.
var fatal = []testCase{
	{"PeerFailure", testPeerFailure},
	{"FailureInFlight", testFailureInFlight},
	{"Unreachable", testUnreachable},
	{"CloseDeadline", testCloseDeadline},
}

// A plan is the cases for one job.
type plan struct {
	open    fabric.Opener
	cases   []testCase
	timeout time.Duration // for each case
}

// run runs the cases as one rank. Ranks use the barrier of oob to wait for each
// other without the fabric.
func (p plan) run(ctx context.Context, cfg fabric.Config, oob fabric.Bootstrap, report func(Result)) error {
	r := newRank(ctx, cfg, oob)
	defer r.abort(nil)
	if err := r.open(p.open, cfg); err != nil {
		report(Result{Name: "Open", Err: err})
		return fmt.Errorf("rank %d: Open: %w", r.id, err)
	}
	for c := range r.withOneSided(p.cases) {
		start := time.Now()
		returned, err := r.runGuarded(p.timeout, func() {
			c.run(r)
			r.endCase()
		})
		report(Result{Name: c.name, Elapsed: time.Since(start), Err: err})
		if err != nil {
			if returned {
				_, _ = r.runGuarded(p.timeout, r.leave) // the first error says more
			}
			return fmt.Errorf("rank %d: %s: %w", r.id, c.name, err)
		}
	}
	return nil
}

func (p plan) runLocal(ctx context.Context, name string, n int) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	oob := bootstrap.Local(n)
	var wg sync.WaitGroup
	for i, s := range bootstrap.Local(n) {
		cfg := configOf(s, name, slog.New(slog.DiscardHandler))
		wg.Go(func() {
			// A rank reports before it leaves, so the first report is the cause
			// of any others.
			_ = p.run(ctx, cfg, oob[i], func(res Result) {
				if res.Err != nil {
					cancel(fmt.Errorf("rank %d of %d: %s: %w", i, n, res.Name, res.Err))
				}
			})
		})
	}
	wg.Wait()
	return context.Cause(ctx)
}
