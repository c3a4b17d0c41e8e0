package scaffold

// Once Close has been called, nobody else polls the fabric. Peers may still need answers from
// this rank, so Close drives the library itself.

import (
	"context"
	"runtime"
)

// Wake ends the sleep of the Fabric's caller, or of DriveUntil. Any goroutine may call it.
func (r *Rank) Wake() {
	r.Config.Wake()
	select {
	case r.woken <- struct{}{}:
	default:
	}
}

// DriveUntil calls progress until done reports true or ctx ends. It sleeps while progress finds
// nothing to do and arm succeeds. Those two behave as the Fabric's methods of the same names.
func (r *Rank) DriveUntil(ctx context.Context, progress, arm, done func() bool) error {
	for !done() {
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case progress():
		case arm():
			select {
			case <-r.woken:
			case <-ctx.Done():
			}
		default:
			runtime.Gosched()
		}
	}
	return nil
}

// DriveDuring runs a blocking call on another goroutine, drives until it returns, and returns
// its error. If ctx ends meanwhile, the call is left running. If ctx has ended already, the call
// is not made.
func (r *Rank) DriveDuring(ctx context.Context, progress, arm func() bool, call func() error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	result := make(chan error, 1)
	go func() {
		result <- call()
		r.Wake()
	}()
	if err := r.DriveUntil(ctx, progress, arm, func() bool { return len(result) > 0 }); err != nil {
		return err
	}
	return <-result
}

// DriveBarrier drives until the launcher's barrier returns, which it does early if ctx ends.
func (r *Rank) DriveBarrier(ctx context.Context, progress, arm func() bool) error {
	return r.DriveDuring(context.WithoutCancel(ctx), progress, arm, func() error { return r.Config.Bootstrap.Barrier(ctx) })
}
