package launch

import (
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/weft-hpc/weft/internal/bootstrap/pmi"
	"github.com/weft-hpc/weft/internal/report/trace"
	"github.com/weft-hpc/weft/internal/report/waits"
	"github.com/weft-hpc/weft/internal/report/watch"
)

// answerTime is how long a report waits after the latest answer, for the ranks
// that have given none.
const answerTime = 2 * time.Second

// A watcher takes what the ranks tell of themselves.
type watcher struct {
	trace *trace.Writer // nil if none is wanted

	asking  sync.Mutex // held while a report is being made
	mu      sync.Mutex // guards answers
	answers chan answer
}

type answer struct {
	rank int
	*waits.Rank
}

func (j *job) told(rank int, data []byte) {
	w := &j.watcher
	news, err := watch.Decode(data)
	if err != nil {
		j.failures.add(misspoke(rank, fmt.Errorf("protocol error in its report: %w", err)))
		return
	}
	if w.trace != nil {
		w.trace.Add(rank, news.Events)
	}
	if news.Answer != nil {
		w.mu.Lock()
		defer w.mu.Unlock()
		select {
		case w.answers <- answer{rank, news.Answer}:
		default: // nobody is asking
		}
	}
}

var stageNames = map[pmi.Stage]string{
	pmi.Absent:   "has not called Init",
	pmi.Joined:   "is in Init, or is not a Weft program",
	pmi.Watching: "does not answer: it may be stopped",
	pmi.Finished: "has called Close, and is still running",
}

// report asks the ranks what they wait for, and returns lines to follow a
// heading. Last says that the job is about to be ended.
func (j *job) report(started []*rank, last bool) string {
	w := &j.watcher
	w.asking.Lock()
	defer w.asking.Unlock()
	answers := make(chan answer, 2*len(started)) // with room for late answers to an earlier question
	w.mu.Lock()
	w.answers = answers
	w.mu.Unlock()

	ranks, awaited := make([]waits.Rank, j.spec.N), map[int]bool{}
	for id := range ranks {
		switch {
		case id >= len(started):
			ranks[id].Otherwise = "has not been started"
		case started[id].exited.Load():
			ranks[id].Otherwise = "has exited"
		default:
			stage := j.server.Ask(id, last)
			if ranks[id].Otherwise = stageNames[stage]; stage == pmi.Watching {
				awaited[id] = true
			}
		}
	}
	for len(awaited) > 0 {
		select {
		case a := <-answers:
			ranks[a.rank] = *a.Rank
			delete(awaited, a.rank)
		case <-time.After(answerTime):
			clear(awaited)
		case <-j.life.Done():
			clear(awaited)
		}
	}
	return strings.ReplaceAll("\n"+waits.Describe(ranks), "\n", "\n  ")
}

// startReport makes a report while the job is supervised as usual, and then gives
// it to the supervisor.
func (j *job) startReport(to chan<- string, heading string, last bool) {
	started := j.ranks
	j.workers.Go(func() {
		select {
		case to <- heading + j.report(started, last):
		case <-j.life.Done():
		}
	})
}

// collectTraces has the ranks deliver their last events, while there is time.
func (j *job) collectTraces() {
	if j.watcher.trace != nil {
		for id := range j.ranks {
			j.server.Ask(id, true)
		}
	}
}
