package main

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/fabrictest"
	"github.com/weft-hpc/weft/internal/backend"
	"github.com/weft-hpc/weft/internal/bootstrap"
	"github.com/weft-hpc/weft/internal/settings"
)

const checkHelp = `Usage: weft check [FLAGS]

Check runs the conformance suite on a job's fabric. Under a launcher it is a rank
of that job; otherwise it starts a job on this host, by default of 3 ranks.

Rank 0 prints a line for each case. The suite stops at the first case that fails
on any rank, and the exit status is then not 0.

`

func checkCommand(args []string) int {
	var job jobFlags
	flags := flag.NewFlagSet("check", flag.ContinueOnError)
	job.define(flags)
	if status, ok := parseFlags(flags, checkHelp, args); !ok {
		return status
	}
	if err := job.resolve(flags, 3); err != nil {
		return complain(statusUsage, "%v", err)
	}

	switch {
	case bootstrap.Launched():
		session, err := bootstrap.Open(context.Background())
		if err != nil {
			return complain(1, "%v", err)
		}
		err = job.checkSize(session.Identity().Size)
		if err == nil {
			err = checkRank(context.Background(), job.backend, session)
		}
		if err != nil {
			status := complain(1, "%v", err) // first, since Abort may not return
			session.Abort(status)
			return status
		}
	case job.backend.Name == "loopback":
		if err := checkInProcess(job.backend, job.ranks); err != nil {
			return complain(1, "%v", err)
		}
	default:
		return runSelf(job.ranks, "check", args)
	}
	return 0
}

// checkInProcess runs n ranks as goroutines, and returns the first error.
func checkInProcess(b backend.Backend, n int) error {
	ctx, cancel := context.WithCancelCause(context.Background())
	defer cancel(nil)
	var wg sync.WaitGroup
	for _, session := range bootstrap.Local(n) {
		wg.Go(func() {
			if err := checkRank(ctx, b, session); err != nil {
				cancel(err)
			}
		})
	}
	wg.Wait()
	return context.Cause(ctx)
}

// checkRank runs the suite as one rank. It closes the session if all ranks pass.
func checkRank(ctx context.Context, b backend.Backend, session bootstrap.Session) error {
	s, err := settings.Load()
	if err != nil {
		return err
	}
	id := session.Identity()
	logger := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: s.Log})).With("rank", id.Rank)
	cfg := fabric.Config{
		Name: b.Name, Rank: id.Rank, Size: id.Size, LocalSize: id.LocalSize,
		Secret: id.Secret, Bootstrap: session, Logger: logger,
	}
	cases := 0
	err = fabrictest.Run(ctx, b.Open, cfg, func(r fabrictest.Result) {
		cases++
		switch {
		case r.Err != nil:
			// The rank that fails prints at once. When it leaves, the others fail too,
			// and the launcher may then end it before Run returns.
			fmt.Printf("FAIL  %-14s rank %d: %v\n", r.Name, id.Rank, r.Err)
		case id.Rank == 0:
			fmt.Printf("ok    %-14s %v\n", r.Name, r.Elapsed.Round(100*time.Microsecond))
		}
	})
	if err != nil {
		return err
	}
	// Only ranks that have passed get here.
	if err := session.Barrier(ctx); err != nil {
		return err
	}
	if id.Rank == 0 {
		fmt.Printf("PASS  %d cases on fabric %s in a job of %d\n", cases, b.Name, id.Size)
	}
	return session.Close(ctx)
}
