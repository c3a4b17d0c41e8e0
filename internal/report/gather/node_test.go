package gather

import (
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/report/waits"
)

// A fakeJob is Nodes on a network that delays and reorders. Its time is synctest's.
type fakeJob struct {
	nodes    []*Node
	stopped  []atomic.Bool
	ended    []atomic.Bool
	messages atomic.Int64
	sentBy   []atomic.Int64

	mu     sync.Mutex // guards random
	random *rand.Rand
}

func newFakeJob(t *testing.T, size int, seed uint64) *fakeJob {
	j := &fakeJob{
		stopped: make([]atomic.Bool, size), ended: make([]atomic.Bool, size), sentBy: make([]atomic.Int64, size),
		random: rand.New(rand.NewPCG(seed, 0)),
	}
	var network sync.WaitGroup
	t.Cleanup(network.Wait)
	for rank := range size {
		j.nodes = append(j.nodes, NewNode(Config{
			Rank: rank, Size: size,
			Send: func(to int, message []byte) {
				j.messages.Add(1)
				j.sentBy[rank].Add(1)
				network.Go(func() {
					time.Sleep(j.upTo(20 * time.Millisecond))
					if !j.stopped[rank].Load() && !j.stopped[to].Load() {
						assert.True(t, j.nodes[to].Receive(message))
					}
				})
			},
			Describe: func(bool) *waits.Rank { return &waits.Rank{Otherwise: fmt.Sprint(rank)} },
			End:      func() { j.ended[rank].Store(true) },
		}))
	}
	return j
}

func (j *fakeJob) upTo(d time.Duration) time.Duration {
	j.mu.Lock()
	defer j.mu.Unlock()
	return time.Duration(j.random.Int64N(int64(d)))
}

// want has some ranks want a report, at times up to skew apart. It requires that one makes it,
// with the answer of every rank that runs, and returns that one.
func (j *fakeJob) want(t *testing.T, occasion Occasion, skew time.Duration, ranks ...int) (root int) {
	var reports atomic.Int64
	var wanting sync.WaitGroup
	for _, rank := range ranks {
		wanting.Go(func() {
			time.Sleep(j.upTo(skew))
			report := j.nodes[rank].Report(t.Context(), occasion)
			if report == nil || reports.Add(1) > 1 {
				return
			}
			root = rank
			for i, r := range report {
				want := fmt.Sprint(i)
				if j.stopped[i].Load() {
					want = Silent
				}
				assert.Equal(t, want, r.Otherwise)
			}
		})
	}
	wanting.Wait()
	require.EqualValues(t, 1, reports.Load())
	return root
}

func (j *fakeJob) running() (ranks []int) {
	for rank := range j.nodes {
		if !j.stopped[rank].Load() {
			ranks = append(ranks, rank)
		}
	}
	return ranks
}

func TestOneRankReports(t *testing.T) {
	for seed := range uint64(60) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				j := newFakeJob(t, []int{1, 2, 3, 9, 40, 100}[seed%6], seed)
				for range min(seed%4, uint64(len(j.nodes)-1)) {
					j.stopped[j.random.IntN(min(len(j.nodes), 4))].Store(true) // these would be roots and relays
				}
				all := j.running()
				last := all[len(all)-1]
				j.want(t, Signal, 400*time.Millisecond, all...)

				// Each of these comes as soon as the last report has.
				j.want(t, Signal, 1, last)
				j.want(t, Signal, 1, last)
				j.want(t, Signal, 1, all[0])
				j.want(t, Signal, time.Millisecond, all[len(all)/2], last)

				root := j.want(t, Timeout, 3*time.Second, all...)
				j.nodes[root].EndOthers()
				time.Sleep(time.Second)
				for _, rank := range all {
					assert.Equal(t, rank != root, j.ended[rank].Load(), "rank %d", rank)
				}
			})
		})
	}
}

func TestASignalToAllCostsFewMessages(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const size = 1000
		j := newFakeJob(t, size, 1)
		root := j.want(t, Signal, 100*time.Millisecond, j.running()...)
		assert.Less(t, j.messages.Load(), int64(5*size))
		assert.Less(t, j.sentBy[root].Load(), int64(2*fanOut))
	})
}

func TestAnotherRankReportsIfTheRootDies(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j := newFakeJob(t, 5, 1)
		j.nodes[0].relay(message{Kind: question, Occasion: Timeout})
		time.Sleep(time.Second)
		j.stopped[0].Store(true)
		assert.Nil(t, j.nodes[1].Report(t.Context(), Timeout))
		time.Sleep(RetryTime)
		assert.Equal(t, 1, j.want(t, Timeout, 1, j.running()...))
	})
}

func TestAFailedRankIsNotAwaited(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j := newFakeJob(t, 3, 1)
		j.stopped[1].Store(true)
		j.stopped[2].Store(true)
		j.nodes[0].MarkFailed(1, "before")
		time.AfterFunc(time.Millisecond, func() { j.nodes[0].MarkFailed(2, "meanwhile") })
		began := time.Now()
		assert.Equal(t, []waits.Rank{{Otherwise: "0"}, {Otherwise: "before"}, {Otherwise: "meanwhile"}}, j.nodes[0].Report(t.Context(), Timeout))
		assert.Equal(t, time.Millisecond, time.Since(began))
	})
}

func FuzzReceive(f *testing.F) {
	for _, seed := range []string{`{}`, `{"Kind":1}`, `{"Kind":2,"Occasion":2}`, `{"Root":-1}`, `{"Occasion":3}`, `{"Kind":1,"Answer":{"Rank":9,"State":{}}}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		NewNode(Config{
			Rank: 1, Size: 3, End: func() {},
			Send:     func(to int, _ []byte) { require.Contains(t, []int{0, 2}, to) },
			Describe: func(bool) *waits.Rank { return new(waits.Rank) },
		}).Receive(data)
	})
}
