package core

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm/internal/errs"
	"github.com/weft-hpc/weft/fabric/comm/internal/progress"
	"github.com/weft-hpc/weft/fabric/comm/internal/rankmap"
	"github.com/weft-hpc/weft/internal/bootstrap"
	"github.com/weft-hpc/weft/internal/host"
	"github.com/weft-hpc/weft/internal/report/trace"
	"github.com/weft-hpc/weft/internal/report/waits"
	"github.com/weft-hpc/weft/internal/rules"
	"github.com/weft-hpc/weft/internal/settings"
)

// A Config is what a job is made from. The ranks of a [LocalRun] share one.
type Config struct {
	Settings   settings.Settings
	Logger     *slog.Logger
	FabricName string
	OpenFabric fabric.Opener
	Exits      bool  // the process ends with the job
	Hosts      []int // the host that each rank of a LocalRun is to act as if it were on, or nil

	// Features install themselves in a job whose world has formed, before any control
	// message is received. They run with the lock held, in this order.
	Features []func(*Job)

	// CloseHandshake is the collective part of Close. It runs with the lock held, and has shut
	// the job if it succeeds.
	CloseHandshake func(context.Context, *Job) error

	// Explain implements [Worker.Explain].
	Explain func(*Job, error, waits.Wait) error

	// InFlightError makes the error of a call that was interrupted too late to be withdrawn.
	InFlightError func(*Request, error) error
}

// A Job is one rank's hold on the parallel job that it belongs to.
type Job struct {
	_ noCopy

	// These never change.
	config     *Config
	rank, size int
	fabricName string
	oneHost    bool // all the ranks are known to be on one
	sharing    progress.Sharing
	logger     *slog.Logger
	session    bootstrap.Session
	local      *LocalRun // nil if the rank is a process
	worker     *Worker
	world      *Team
	features   []Lifecycle
	lifetime   context.Context // ends when the worker stops
	endLife    context.CancelFunc
	done       chan struct{} // closed at the very end of Close
	beforeEnd  func()        // see AtEnd
	atEnd      func()

	// The worker's lock guards the rest.
	state       JobState
	contexts    contextTable
	failed      map[int]*fabric.PeerError // by job rank
	hearsay     map[int]bool              // those of them that only other ranks have reported
	suspects    map[int]bool              // ranks that an error has named, and that have yet to fail here: see suspect.go
	announced   map[int]bool              // the failures that this rank has told its neighbours of
	closing     closingState
	leavesEarly bool            // see LeaveEarlyLocked
	tasks       int             // goroutines and collectives that Close waits for
	handlerCtx  context.Context // nil until the program has a handler
	timeline    *trace.Recorder // nil unless the job is traced
}

// A JobState says how far Close has got. It only advances.
type JobState uint8

// The states of a job.
const (
	JobOpen    JobState = iota
	JobClosing          // Close has been called, but handlers may still make calls
	JobShut             // this rank accepts no call
	JobAllShut          // no rank accepts a call
	JobClosed           // the worker has stopped
)

// Open opens the fabric, and makes the world. Local is nil for a rank that is a process.
func Open(ctx context.Context, cfg *Config, session bootstrap.Session, local *LocalRun) (*Job, error) {
	id := session.Identity()
	if id.Size >= fabric.MaxRanks {
		return nil, fmt.Errorf("%w: a job of %d ranks; the most is %d", host.ErrExhausted, id.Size, fabric.MaxRanks-1)
	}
	oneHost, err := findOneHost(ctx, cfg, session, local != nil)
	if err != nil {
		return nil, err
	}
	pace := progressConfig(cfg, id, local != nil)
	driver, err := progress.New(pace)
	if err != nil {
		return nil, err
	}
	j := &Job{
		config: cfg, rank: id.Rank, size: id.Size, sharing: pace.Sharing, session: session, local: local, oneHost: oneHost,
		logger: cfg.Logger.With("rank", id.Rank),
		done:   make(chan struct{}), beforeEnd: func() {}, atEnd: func() {},
		failed: map[int]*fabric.PeerError{}, hearsay: map[int]bool{}, suspects: map[int]bool{}, announced: map[int]bool{},
	}
	w := &Worker{Driver: driver, job: j, controlHandlers: map[ControlKind]ControlHandler{}, fragments: map[int][]byte{}}
	j.worker = w
	if cfg.Settings.SyncSends {
		w.sendFlags |= fabric.Sync
	}
	f, err := j.openFabric(ctx)
	if err != nil {
		driver.Join()
		return nil, err
	}
	info := f.Info()
	j.fabricName = info.Name
	j.contexts = newContextTable(info.Contexts)
	j.lifetime, j.endLife = context.WithCancel(context.Background())

	w.Lock()
	defer w.Unlock()
	w.start(f)
	j.world = j.ReserveTeamLocked()
	j.world.FormLocked(worldID, rankmap.Identity(j.size), nil)
	w.HandleControl(controlPing, func(int, Header, []byte) bool { return true })
	w.HandleControl(controlFragment, w.receiveFragment)
	w.HandleControl(controlFailure, j.receiveFailuresLocked)
	w.HandleControl(controlDiscarded, j.receiveDiscardedLocked)
	w.HandleControl(controlLeaveOut, j.receiveLeaveOutLocked)
	w.HandleControl(controlRevoke, j.receiveRevokeLocked)
	w.HandleControl(controlDrain, j.receiveDrainLocked)
	for _, install := range cfg.Features {
		install(j)
	}
	w.receiveControl()
	j.watchNextLocked()
	return j, nil
}

func (j *Job) openFabric(ctx context.Context) (fabric.Fabric, error) {
	name, open, id := j.config.FabricName, j.config.OpenFabric, j.session.Identity()
	if rules.Enforced {
		open = rules.Enforce(open)
	}
	f, err := open(ctx, fabric.Config{
		Name: name, Rank: id.Rank, Size: id.Size, LocalSize: id.LocalSize, Secret: id.Secret,
		Bootstrap: j.session, Wake: j.worker.Wake, Failed: j.markFailedLocked, Logger: j.logger,
	})
	if err == nil && f == nil {
		err = errors.New("the Opener returned nil")
	}
	switch {
	case err == nil:
		return f, nil
	case name == "":
		return nil, fmt.Errorf("opening the fabric: %w", err)
	}
	return nil, fmt.Errorf("opening fabric %s: %w", name, err)
}

// unset reports whether j is nil or a zero value, and so did not come from Open.
func (j *Job) unset() bool { return j == nil || j.worker == nil }

// World returns the team of all ranks, or nil for a job that is not set.
func (j *Job) World() *Team {
	if j.unset() {
		return nil
	}
	return j.world
}

// FabricName returns the name of the fabric in use, or nothing for a job that is not set.
func (j *Job) FabricName() string {
	if j.unset() {
		return ""
	}
	return j.fabricName
}

// Stats returns the rank's counters and its fabric's.
func (j *Job) Stats() Stats {
	if j.unset() {
		return Stats{}
	}
	w := j.worker
	w.Lock()
	defer w.Unlock()
	stats := w.Counters
	stats.Stats = w.fabric.Stats()
	return stats
}

// Worker returns the job's worker.
func (j *Job) Worker() *Worker { return j.worker }

// Settings returns the job's settings, which must not be changed.
func (j *Job) Settings() *settings.Settings { return &j.config.Settings }

// Logger returns the job's logger, which names the rank.
func (j *Job) Logger() *slog.Logger { return j.logger }

// Session returns the rank's session with its launcher.
func (j *Job) Session() bootstrap.Session { return j.session }

// Lifetime returns a context that ends when the worker stops.
func (j *Job) Lifetime() context.Context { return j.lifetime }

// Done returns a channel that is closed at the very end of Close.
func (j *Job) Done() <-chan struct{} { return j.done }

// StateLocked says how far Close has got.
func (j *Job) StateLocked() JobState { return j.state }

// BeginTaskLocked counts work that Close waits for, until EndTaskLocked.
func (j *Job) BeginTaskLocked() { j.tasks++ }

// EndTaskLocked undoes BeginTaskLocked.
func (j *Job) EndTaskLocked() {
	j.tasks--
	j.worker.Broadcast(&j.worker.Activity)
}

// GoLocked runs f on a goroutine that Close waits for. F starts without the lock.
func (j *Job) GoLocked(f func()) {
	w := j.worker
	j.BeginTaskLocked()
	w.NoteRunnable()
	go func() {
		defer func() {
			w.Lock()
			j.EndTaskLocked()
			w.Unlock()
		}()
		if j.local == nil {
			f()
			return
		}
		j.local.guard(j.rank, func() error { f(); return nil })
	}()
}

type handlerKey struct{}

var errInHandler = errs.Invalidf("this call cannot be made with a handler's context")

// HandlerContextLocked returns the context to give to the program's handlers. Other ranks
// may be waiting for a handler to end, so a call with this context must not wait for them.
func (j *Job) HandlerContextLocked() context.Context {
	if j.handlerCtx == nil {
		j.handlerCtx = context.WithValue(j.lifetime, handlerKey{}, j)
	}
	return j.handlerCtx
}

// InHandlerLocked reports whether ctx is derived from the handlers' context.
func (j *Job) InHandlerLocked(ctx context.Context) bool {
	return j.handlerCtx != nil && ctx.Value(handlerKey{}) == j
}

// CheckMayBlockLocked returns why a collective may not start with ctx, or nil.
func (j *Job) CheckMayBlockLocked(ctx context.Context) error {
	if ctx != nil && j.InHandlerLocked(ctx) {
		return errInHandler
	}
	return errs.CheckContext(ctx)
}
