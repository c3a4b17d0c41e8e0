//go:build ugni && linux && cgo

package gni

// #cgo nocallback weft_gni_arm
// #cgo LDFLAGS: -pthread
// #include "binding.h"
import "C"

import (
	"fmt"
	"math"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// What a Domain keeps for itself, to interrupt its waiters.
const (
	interruptEndpoint = math.MaxUint32
	interruptSlot     = Posts
)

// waiters is Go's side of the threads in wait.c.
type waiters struct {
	ended   *os.File // their eventfd
	reader  sync.WaitGroup
	scratch Place
}

// StartWaiters readies the Domain for Arm. wake is called on a goroutine of the Domain's, until
// Close. Close overwrites GetAlignment bytes at scratch, which is aligned and from [Domain.Alloc].
func (d *Domain) StartWaiters(wake func(), scratch Place) error {
	fd, err := unix.Eventfd(0, unix.EFD_NONBLOCK|unix.EFD_CLOEXEC)
	if err != nil {
		return os.NewSyscallError("eventfd", err)
	}
	w := &waiters{ended: os.NewFile(uintptr(fd), "uGNI events"), scratch: scratch}
	d.waiters = w
	w.reader.Go(func() {
		count := make([]byte, 8)
		for {
			if _, err := w.ended.Read(count); err != nil {
				return // the file is closed
			}
			wake()
		}
	})
	if errno := C.weft_gni_start_waiters(d.c, C.int(fd)); errno != 0 {
		return fmt.Errorf("starting a thread to wait on the device: %w", unix.Errno(errno))
	}
	return nil
}

// Arm has wake called once Poll has an event or NextDatagram has an exchange, which may be so
// already. Credits that come back to a mailbox may cause no call.
func (d *Domain) Arm() { C.weft_gni_arm(d.c) }

// stopWaiters returns once no thread is in the library, and wake has been called for the last time.
func (d *Domain) stopWaiters() {
	w := d.waiters
	if w == nil {
		return
	}
	if C.weft_gni_stop_waiters(d.c) {
		d.interruptWaiters(w.scratch)
	}
	C.weft_gni_join_waiters(d.c)
	w.ended.Close()
	w.reader.Wait()
}

// interruptWaiters makes an event and ends a datagram, on an endpoint that leads back to the
// Domain. If the library refuses, the waits end by their timeout.
func (d *Domain) interruptWaiters(scratch Place) {
	e, err := d.NewEndpoint(interruptEndpoint)
	if err != nil || retry(func() error { return e.Bind(d.Address, 0) }) != nil {
		return
	}
	if retry(func() error { return e.PostDatagram(nil) }) == nil {
		e.CancelDatagram()
	}
	get := Request{Verb: FMAGet, Local: scratch, Remote: scratch, Length: GetAlignment}
	for range shortageTries {
		if posted, err := e.Post(interruptSlot, &get); posted || err != nil {
			return
		}
	}
}
