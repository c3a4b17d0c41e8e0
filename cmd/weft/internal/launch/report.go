package launch

import (
	"cmp"
	"fmt"
	"os"
	"sync"

	"github.com/weft-hpc/weft/internal/bootstrap/pmi"
	"github.com/weft-hpc/weft/internal/report/gather"
	"github.com/weft-hpc/weft/internal/report/trace"
	"github.com/weft-hpc/weft/internal/report/waits"
	"github.com/weft-hpc/weft/internal/report/watch"
	"github.com/weft-hpc/weft/internal/settings"
)

// A reporter collects what the ranks send about themselves: trace events, and answers
// to the question of what they wait for.
type reporter struct {
	// These are nil unless a trace is wanted.
	events    *trace.Spool
	eventFile *os.File

	asking  sync.Mutex         // held while a report is being made
	answers chan gather.Answer // has room for maxAnswers about each rank
}

// maxAnswers counts a relayed answer, a direct one, and a late one to an earlier question.
const maxAnswers = 3

// receiveNews takes one message from a rank.
func (j *job) receiveNews(rank int, data []byte) {
	rep := &j.reporter
	news, err := watch.Decode(data)
	if err != nil {
		j.failures.add(protocolViolation(rank, fmt.Errorf("protocol error in its report: %w", err)))
		return
	}
	if rep.events != nil {
		rep.events.Add(rank, news.Events)
	}
	answer := cmp.Or(news.Relayed, &gather.Answer{Rank: rank, State: news.Answer})
	if answer.State != nil {
		select {
		case rep.answers <- *answer:
		default: // nobody is asking
		}
	}
}

var stageNames = map[pmi.Stage]string{
	pmi.Absent:   "has not called Init",
	pmi.Joined:   "is in Init, or is not a Weft program",
	pmi.Watching: gather.Silent,
	pmi.Finished: "has called Close, and is still running",
}

// report has one rank ask them all what they wait for, and returns lines to follow a
// heading. Last says that the job is about to be ended.
func (j *job) report(started []*rank, last bool) string {
	rep := &j.reporter
	rep.asking.Lock()
	defer rep.asking.Unlock()
	for len(rep.answers) > 0 {
		<-rep.answers // it is out of date
	}

	ranks, awaited := make([]waits.Rank, j.spec.N), map[int]bool{}
	hostName, _ := os.Hostname() // the pids are of use without it
	for id := range ranks {
		switch {
		case id >= len(started):
			ranks[id].Otherwise = "has not been started"
		case started[id].exited.Load():
			ranks[id].Otherwise = "has exited"
		default:
			stage := j.server.Stage(id)
			ranks[id].Otherwise = stageNames[stage]
			ranks[id].Process = waits.Process{Host: hostName, PID: started[id].cmd.Process.Pid}
			if stage != pmi.Watching {
				continue
			}
			if len(awaited) == 0 {
				j.server.Ask(id, pmi.Question{All: true, Last: last})
			}
			awaited[id] = true
		}
	}
	gather.Collect(j.ctx, ranks, awaited, rep.answers, func(id int) { j.server.Ask(id, pmi.Question{Last: last}) })
	return waits.Describe(ranks)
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
	if j.reporter.events != nil || settings.Given("WEFT_TRACE") {
		for id := range j.ranks {
			j.server.Ask(id, pmi.Question{Last: true})
		}
	}
}

// startTrace makes room for the ranks' events, if a trace is wanted.
func (j *job) startTrace() error {
	if j.spec.Trace == nil {
		return nil
	}
	file, err := unlinkedTempFile()
	if err != nil {
		return fmt.Errorf("-trace needs a temporary file: %w", err)
	}
	j.reporter.eventFile, j.reporter.events = file, trace.NewSpool(file, j.spec.N)
	return nil
}

// finishTrace writes the trace, if one is wanted.
func (j *job) finishTrace() error {
	if j.reporter.events == nil {
		return nil
	}
	defer j.reporter.eventFile.Close()
	sources, spoolErr := j.reporter.events.Sources()
	warnings, err := trace.Merge(j.spec.Trace, sources)
	for _, warning := range warnings {
		j.output.report(warning)
	}
	return cmp.Or(err, spoolErr)
}
