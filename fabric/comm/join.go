package comm

// The two ways in which Init joins a job.

import (
	"context"
	"fmt"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm/internal/core"
	"github.com/weft-hpc/weft/fabric/comm/internal/diag"
	"github.com/weft-hpc/weft/fabric/comm/internal/errs"
	"github.com/weft-hpc/weft/internal/bootstrap"
)

const mpiAdvice = "this program links the MPI library %s, which cannot share the launcher with Weft; " +
	"call MPI_Init first, and pass comm.WithAllgather to Init"

func initJob(ctx context.Context, opts []Option) (*core.Job, error) {
	if err := errs.CheckContext(ctx); err != nil {
		return nil, err
	}
	given, err := configure(opts, "")
	switch {
	case err != nil:
		return nil, err
	case given.core.Hosts != nil:
		return nil, errs.Invalidf("WithHosts is only for Local")
	}
	var j *core.Job
	watch := diag.StartWatch(&given.core, false)
	if given.allgather != nil {
		given.allgather.LateBarriers = given.lateBarriers
		j, err = joinByAllgather(ctx, &given.core, watch, *given.allgather)
	} else {
		j, err = joinByLauncher(ctx, &given.core, watch)
	}
	if err != nil {
		watch.Stop()
	}
	return j, err
}

func joinByLauncher(ctx context.Context, cfg *core.Config, watch *diag.Watch) (*core.Job, error) {
	session, err := bootstrap.Open(ctx)
	if err != nil {
		if library := bootstrap.LinkedMPI(); library != "" {
			err = fmt.Errorf("%w; "+mpiAdvice, err, library)
		}
		return nil, err
	}
	id := session.Identity()
	if id.Rank == 0 && id.Launcher != "" && id.Launcher != bootstrap.NoLauncher {
		if library := bootstrap.LinkedMPI(); library != "" {
			cfg.Logger.Warn(fmt.Sprintf(mpiAdvice, library))
		}
	}
	return openJob(ctx, cfg, watch, session)
}

func joinByAllgather(ctx context.Context, cfg *core.Config, watch *diag.Watch, a bootstrap.Allgather) (j *core.Job, err error) {
	switch {
	case a.Call == nil:
		return nil, errs.Invalidf("WithAllgather: the function is nil")
	case a.Rank < 0 || a.Rank >= a.Size || a.Size >= fabric.MaxRanks:
		return nil, errs.Invalidf("WithAllgather: rank %d of %d; want a rank from 0, below a size of at most %d", a.Rank, a.Size, fabric.MaxRanks-1)
	}
	err = a.Join(ctx, func(ctx context.Context, session bootstrap.Session) (err error) {
		j, err = openJob(ctx, cfg, watch, session)
		return err
	})
	if err == nil {
		return j, nil
	}
	if j != nil { // it is another rank that has failed
		abandonJob(ctx, j)
	}
	return nil, err
}

// openJob starts a rank that has its session.
func openJob(ctx context.Context, cfg *core.Config, watch *diag.Watch, session bootstrap.Session) (*core.Job, error) {
	// One warning is enough for a job, and "weft run" gives its own.
	if id := session.Identity(); id.Rank == 0 && id.Launcher != bootstrap.WeftRun {
		warnOfUnknownSettings(cfg.Logger)
	}
	j, err := core.Open(ctx, cfg, session, nil)
	if err != nil {
		return nil, err
	}
	if err := watch.Join(ctx, j); err != nil {
		abandonJob(ctx, j)
		return nil, err
	}
	return j, nil
}

// abandonJob closes a job without waiting for any other rank.
func abandonJob(ctx context.Context, j *core.Job) {
	ended, cancel := context.WithCancel(ctx)
	cancel()
	_ = j.Close(ended) // which only says that the context has ended
}
