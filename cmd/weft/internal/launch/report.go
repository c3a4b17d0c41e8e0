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

// A reporter collects what the ranks send about themselves: trace events, and answers
// to the question of what they wait for.
type reporter struct {
	trace *trace.Writer // nil if none is wanted

	asking  sync.Mutex  // held while a report is being made
	answers chan answer // has room for two from each rank: one may be a late answer to an earlier question
}

type answer struct {
	rank int
	*waits.Rank
}

// receiveNews takes one message from a rank.
func (j *job) receiveNews(rank int, data []byte) {
	rep := &j.reporter
	news, err := watch.Decode(data)
	if err != nil {
		j.failures.add(protocolViolation(rank, fmt.Errorf("protocol error in its report: %w", err)))
		return
	}
	if rep.trace != nil {
		rep.trace.Add(rank, news.Events)
	}
	if news.Answer != nil {
		select {
		case rep.answers <- answer{rank, news.Answer}:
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
	rep := &j.reporter
	rep.asking.Lock()
	defer rep.asking.Unlock()
	for len(rep.answers) > 0 {
		<-rep.answers // it is out of date
	}

	ranks, awaited := make([]waits.Rank, j.spec.N), map[int]bool{}
	for id := range ranks {
		switch {
		case id >= len(started):
			ranks[id].Otherwise = "has not been started"
		case started[id].exited.Load():
			ranks[id].Otherwise = "has exited"
		default:
			stage := j.server.Ask(id, last)
			ranks[id].Otherwise = stageNames[stage]
			if stage == pmi.Watching {
				awaited[id] = true
			}
		}
	}
	for len(awaited) > 0 {
		select {
		case a := <-rep.answers:
			ranks[a.rank] = *a.Rank
			delete(awaited, a.rank)
		case <-time.After(answerTime):
			clear(awaited)
		case <-j.ctx.Done():
			clear(awaited)
		}
	}
	return strings.ReplaceAll("\n"+waits.Describe(ranks), "\n", "\n  ")
}

// startReport makes a report on another goroutine, so that supervise is not held up, and
// sends it on to.
func (j *job) startReport(to chan<- string, heading string, last bool) {
	started := j.ranks
	j.workers.Go(func() {
		select {
		case to <- heading + j.report(started, last):
		case <-j.ctx.Done():
		}
	})
}

// collectTraces asks the ranks for their last events, before they are terminated.
func (j *job) collectTraces() {
	if j.reporter.trace != nil {
		for id := range j.ranks {
			j.server.Ask(id, true)
		}
	}
}
