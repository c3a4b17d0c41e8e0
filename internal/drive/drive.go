// Package drive is for the one goroutine that drives a fabric, which is the one that calls its
// Progress. The engine and every back end use it.
//
// Other goroutines post work to that goroutine, and wake it. Until Close it is the fabric's
// caller. Once Close has been called nobody else polls, and peers may still need answers from
// this rank, so Close drives the fabric itself.
package drive

import (
	"context"
	"runtime"
)

// A Loop is the part of a fabric by which other goroutines reach the one that drives it.
type Loop struct {
	Posted Inbox[func()] // for the fabric's Progress to take and call

	wakeCaller func()
	woken      chan struct{} // ends the sleep of DriveUntil
}

// Init must be called before the other methods. wakeCaller ends the sleep of the fabric's caller.
func (l *Loop) Init(wakeCaller func()) { l.wakeCaller, l.woken = wakeCaller, make(chan struct{}, 1) }

// Post has f called during a later Progress. Any goroutine may call it.
func (l *Loop) Post(f func()) {
	l.Posted.Put(f)
	l.Wake()
}

// Wake ends the sleep of the fabric's caller, or of DriveUntil. Any goroutine may call it.
func (l *Loop) Wake() {
	l.wakeCaller()
	select {
	case l.woken <- struct{}{}:
	default:
	}
}

// DriveUntil calls progress until done reports true or ctx ends. It sleeps while progress finds
// nothing to do and arm succeeds. Those two behave as the Fabric's methods of the same names.
func (l *Loop) DriveUntil(ctx context.Context, progress, arm, done func() bool) error {
	for !done() {
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case progress():
		case arm():
			select {
			case <-l.woken:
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
func (l *Loop) DriveDuring(ctx context.Context, progress, arm func() bool, call func() error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	result := make(chan error, 1)
	go func() {
		result <- call()
		l.Wake()
	}()
	if err := l.DriveUntil(ctx, progress, arm, func() bool { return len(result) > 0 }); err != nil {
		return err
	}
	return <-result
}
