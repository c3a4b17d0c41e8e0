package comm

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm/internal/progress"
	"github.com/weft-hpc/weft/fabric/comm/internal/rankmap"
	"github.com/weft-hpc/weft/internal/bootstrap"
	"github.com/weft-hpc/weft/internal/engine/link"
	"github.com/weft-hpc/weft/internal/freelist"
	"github.com/weft-hpc/weft/internal/report/trace"
	"github.com/weft-hpc/weft/internal/rules"
	"github.com/weft-hpc/weft/internal/settings"
)

// A Job is one rank's hold on the parallel job that it belongs to.
type Job struct {
	// These never change.
	rank, size int
	name       string // the fabric's
	settings   settings.Settings
	crowd      progress.Sharing
	logger     *slog.Logger
	session    bootstrap.Session
	local      *localRun // nil unless the job runs under Local
	world      *Team
	lifetime   context.Context // ends when the job has closed
	endLife    context.CancelFunc
	left       chan struct{} // closed at the very end of Close
	sendFlags  fabric.Flags  // of a standard send

	// The driver's lock guards the fabric, every field below, and all that
	// changes in the job's teams, requests, messages and windows.
	driver       *progress.Driver
	prefetchHint *link.PrefetchHint // the fabric's, or one that names nothing
	backEnd      fabric.Fabric      // for its optional interfaces; a closedFabric once the job is closed
	fabric       fabric.Fabric      // backEnd, or a tracer around it
	trace        *trace.Recorder    // nil unless the job is traced
	stall        stallWatch

	state       jobState
	contexts    contextTable
	dead        map[int]*PeerError // by job rank
	rumours     map[int]bool       // deaths that we have passed on
	service     serviceState
	posts       postCounts
	windows     windowTable
	closing     closingState
	boards      int    // that are mapped
	nativeReads uint32 // gets and atomics that the fabric has completed within their call
	tasks       int    // goroutines that Close waits for

	spare     freelist.List[operation]
	receivers receiverPool
	idle      *operation // for the next send, which may not need to keep it
	slab      *[slabSize]Request
	slabLeft  uint
	buffered  int // bytes held for Buffered sends
	stats     Stats
}

type jobState uint8

const (
	jobOpen    jobState = iota
	jobClosing          // Close has been called, but handlers may still make calls
	jobShut             // no call is accepted
	jobLeaving          // nor on any other rank
	jobClosed           // the fabric is gone
)

// Init joins the job that this process was launched in. With no launcher it
// makes a job of one. Under a launcher that it cannot speak to, it fails and
// says what to use. The context bounds the call alone.
//
// The default fabric is the first of ugni, ucx, mxm and fallback that is built
// in. A rank that exits without [Job.Close] has failed. Until Close, SIGQUIT
// prints what the rank waits for, and does not end the process.
//
// If Go has one processor, as on a rank with one core, Init raises GOMAXPROCS to 2
// until Close, so that the rank can serve its peers while it computes. It does not
// if the user has set that in the environment, or has lowered it to 1. To size a pool of workers, read
// [runtime.GOMAXPROCS] before Init or [Main].
func Init(ctx context.Context, opts ...Option) (*Job, error) {
	j, err := initJob(ctx, opts)
	if err != nil {
		return nil, fmt.Errorf("init: %w", err)
	}
	return j, nil
}

func initJob(ctx context.Context, opts []Option) (*Job, error) {
	if err := usable(ctx); err != nil {
		return nil, err
	}
	cfg, err := configure(opts, "")
	if err != nil {
		return nil, err
	}
	session, err := bootstrap.Open(ctx)
	if err != nil {
		return nil, err
	}
	id := session.Identity()
	if id.Rank == 0 && id.Launcher != bootstrap.WeftRun { // which has warned already
		cfg.warnOfUnknownSettings()
	}
	j, err := openJob(ctx, cfg, session, processPace(cfg, id), nil)
	if err != nil {
		return nil, err
	}
	if err := j.answerQuestions(ctx); err != nil {
		ended, cancel := context.WithCancel(ctx)
		cancel()
		_ = j.Close(ended) // which only says that the context has ended
		return nil, err
	}
	return j, nil
}

func openJob(ctx context.Context, cfg jobConfig, session bootstrap.Session, pace progress.Config, local *localRun) (*Job, error) {
	id := session.Identity()
	if id.Size >= fabric.MaxRanks {
		return nil, fmt.Errorf("%w: a job of %d ranks; the most is %d", ErrExhausted, id.Size, fabric.MaxRanks-1)
	}
	driver, err := progress.New(pace)
	if err != nil {
		return nil, err
	}
	j := &Job{
		rank: id.Rank, size: id.Size, settings: cfg.settings, session: session, local: local, crowd: pace.Sharing,
		left:   make(chan struct{}),
		logger: cfg.logger.With("rank", id.Rank),
		driver: driver,
	}
	if rules.Enforced {
		cfg.open = rules.Enforce(cfg.open)
	}
	j.fabric, err = cfg.open(ctx, fabric.Config{
		Name: cfg.name, Rank: id.Rank, Size: id.Size, LocalSize: id.LocalSize, Secret: id.Secret,
		Bootstrap: session, Wake: j.driver.Wake, Failed: j.peerFailed, Logger: j.logger,
	})
	if err == nil && j.fabric == nil {
		err = errors.New("the Opener returned nil")
	}
	if err != nil {
		driver.Join()
		if cfg.name == "" {
			return nil, fmt.Errorf("opening the fabric: %w", err)
		}
		return nil, fmt.Errorf("opening fabric %s: %w", cfg.name, err)
	}
	if j.backEnd = j.fabric; cfg.settings.SyncSends {
		j.sendFlags = fabric.Sync
	}
	j.prefetchHint = new(link.PrefetchHint)
	if f, ok := j.backEnd.(link.Prefetcher); ok {
		j.prefetchHint = f.PrefetchHint()
	}
	info := j.fabric.Info()
	j.name, j.contexts = info.Name, newContextTable(info.Contexts)
	j.lifetime, j.endLife = context.WithCancel(context.Background())

	j.idle = j.newOperation(call{})
	j.driver.Lock()
	defer j.driver.Unlock()
	j.driver.Start(j.fabric)
	j.world = j.reserveTeam()
	j.world.form(worldID, rankmap.Identity(j.size), memberContexts{all: j.world.context}, j.defaultScratch(j.size))
	j.startService()
	j.watchNext()
	j.watchForStalls()
	return j, nil
}

// World returns the team of all ranks.
func (j *Job) World() *Team {
	if j.unset() {
		return nil
	}
	return j.world
}

// FabricName returns the name of the fabric in use: see [WithFabric].
func (j *Job) FabricName() string {
	if j.unset() {
		return ""
	}
	return j.name
}

// unset reports whether j is nil or a zero value, and so came from no Init.
func (j *Job) unset() bool { return j == nil || j.driver == nil }

// spawn runs f on a goroutine that Close waits for. The caller holds the lock,
// and f takes it for itself.
func (j *Job) spawn(f func()) {
	j.tasks++
	j.driver.NoteRunnable()
	go func() {
		defer func() {
			j.driver.Lock()
			j.tasks--
			j.driver.Broadcast(&j.driver.Activity)
			j.driver.Unlock()
		}()
		if j.local == nil {
			f()
		} else {
			j.local.guard(j.rank, func() error { f(); return nil })
		}
	}()
}
