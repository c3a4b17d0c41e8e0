package diag

// A rank's part in the job's report. Package gather has the protocol, whose messages travel as
// control messages. So a report needs no launcher and no socket of its own, and is as private as
// the fabric.
//
//	process  →   at the start, to the next rank: a rank's pid and host, in case it cannot answer later
//	report   →   one of gather's messages

import (
	"os"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm/internal/core"
	"github.com/weft-hpc/weft/internal/report/gather"
	"github.com/weft-hpc/weft/internal/report/stacks"
	"github.com/weft-hpc/weft/internal/report/waits"
)

// The package's control messages.
const (
	controlProcess core.ControlKind = 10
	controlReport  core.ControlKind = 11
	controlClock   core.ControlKind = 12 // see clock.go
)

// A feature is the package's state for one job.
type feature struct {
	core.NopLifecycle
	job    *core.Job
	node   *gather.Node
	ender  atomic.Int32 // zero, byProgram or byTimeout
	unsent atomic.Int32 // the messages of startSend that the fabric has yet to get

	// The worker's lock guards the rest.
	watch    *Watch        // nil until the rank has joined it
	body     stacks.ID     // the goroutine that called Init, or that Local started
	previous waits.Process // that of the rank before this one
	clock    *clockWatch   // nil unless the rank compares its clock with another's
}

var featureKey = core.NewKey[feature]()

// InstallLocked lets a job answer the questions of other ranks. It is for [core.Config.Features].
func InstallLocked(j *core.Job) {
	f, w, world := &feature{job: j}, j.Worker(), j.World()
	f.node = gather.NewNode(gather.Config{
		Rank: world.Rank(), Size: world.Size(),
		Send:     f.startSend,
		Describe: f.describe,
		End:      f.endWithOthers,
	})
	featureKey.Set(world, f)
	j.AddFeatureLocked(f)
	w.HandleControl(controlProcess, f.receiveProcessLocked)
	w.HandleControl(controlReport, f.receiveReportLocked)
	w.HandleControl(controlClock, f.receiveClockLocked)
	watchForStallsLocked(j)

	if next := (world.Rank() + 1) % world.Size(); next != world.Rank() && !j.IsLocal() {
		own := thisProcess()
		w.SendControl(next, controlProcess, core.Header{uint64(own.PID)}, []byte(own.Host), 0)
	}
}

var thisProcess = sync.OnceValue(func() waits.Process {
	name, _ := os.Hostname() // the pid is of use without it
	return waits.Process{Host: name, PID: os.Getpid()}
})

func (f *feature) receiveProcessLocked(_ int, h core.Header, host []byte) bool {
	f.previous = waits.Process{Host: string(host), PID: int(h[0])}
	return true
}

func (f *feature) PeerFailed(err *fabric.PeerError) {
	text := "has failed"
	if err.Err != nil {
		text += ": " + err.Err.Error()
	}
	f.node.MarkFailed(err.Rank, text)
}

func (f *feature) Abandon() {}

// canReachLocked reports whether a rank may still be sent a control message.
func (f *feature) canReachLocked(rank int) bool {
	return f.job.PeersListenLocked() && f.job.World().CheckAliveLocked(rank) == nil
}

// startSend does not wait, since the rank may be stuck with the lock held.
func (f *feature) startSend(to int, message []byte) {
	f.unsent.Add(1)
	go f.send(to, message)
}

func (f *feature) send(to int, message []byte) {
	defer f.unsent.Add(-1)
	w := f.job.Worker()
	w.Lock()
	defer w.Unlock()
	if !f.canReachLocked(to) {
		return
	}
	w.SendControl(to, controlReport, core.Header{}, message, 0)
	w.FlushAndArm()
}

func (f *feature) receiveReportLocked(from int, _ core.Header, payload []byte) bool {
	message := slices.Clone(payload)
	f.job.Worker().NoteRunnable()
	go func() {
		if !f.node.Receive(message) {
			f.job.Logger().Error("dropped a malformed part of a report", "peer", from, "bytes", len(message))
		}
	}()
	return true
}

// describe returns what the rank is doing. If the job is about to be ended, it also ends the
// rank's timeline and profiles.
func (f *feature) describe(last bool) *waits.Rank {
	w := f.job.Worker()
	w.Lock()
	if last {
		f.job.EndTimelineLocked()
	}
	r := describeLocked(f.job)
	r.Process, r.Previous = thisProcess(), f.previous
	watch, body := f.watch, f.body
	w.Unlock()

	if watch == nil {
		r.Otherwise = "is in Init"
		return r
	}
	if !slices.ContainsFunc(r.Waits, func(w waits.Wait) bool { return w.Site != "" && !w.InHandler }) {
		r.Goroutines = watch.goroutines.describe(body, f.job.IsLocal())
	}
	if last {
		watch.stopProfiles()
	}
	return r
}

// describeLocked returns what the rank is doing in Weft. It releases the lock meanwhile.
func describeLocked(j *core.Job) *waits.Rank {
	r := &waits.Rank{Waits: j.Worker().ListWaits(), Otherwise: "is not waiting in Weft"}
	r.Called = map[string]uint64{core.CloseTeamName: 0}
	if j.StateLocked() > core.JobOpen {
		r.Called[core.CloseTeamName] = 1
	}
	if j.StateLocked() == core.JobClosed {
		r.Otherwise = "is at the end of Close"
		return r
	}
	r.Waits = r.Waits[:min(len(r.Waits), maxExamined)]
	var peers []int
	for i := range r.Waits {
		peers = append(peers, r.Waits[i].Peers...)
		if i >= waits.MaxItems {
			r.Waits[i].Stack = "" // which is not shown
		}
	}
	r.Unmatched = listUnmatchedLocked(j, peers[:min(len(peers), maxExamined)])
	for _, t := range someTeamsLocked(j) {
		t.DescribeLocked(r)
	}
	return r
}
