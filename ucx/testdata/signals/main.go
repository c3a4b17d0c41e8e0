// Command signals starts UCX, and then meets the signal that its argument names.
package main

/*
#include <signal.h>

__attribute__((noinline)) static void store_through(volatile int *p) { *p = 1; }
static volatile int returned;
__attribute__((noinline)) void crash_in_c(int *p) { store_through(p); returned = 1; }
static void call(void (*f)(void)) { f(); }

static void vendor_handler(int sig) {}
static void take_signals(void) { signal(SIGSEGV, vendor_handler); signal(SIGHUP, vendor_handler); }
*/
import "C"

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/weft-hpc/weft/fabric/comm"
	"github.com/weft-hpc/weft/internal/cgosupport"
)

var nowhere *int

func main() {
	comm.Main(func(context.Context, *comm.Team) error {
		cgosupport.KeepSignals(func() { C.take_signals() })
		switch os.Args[1] {
		case "nil":
			defer func() { fmt.Println("recovered:", recover()) }()
			*nowhere = 1
		case "notify":
			c := make(chan os.Signal, 1)
			signal.Notify(c, syscall.SIGHUP)
			if err := syscall.Kill(os.Getpid(), syscall.SIGHUP); err != nil {
				return err
			}
			fmt.Println("notified:", <-c)
		case "ignored":
			fmt.Println("ignored:", signal.Ignored(syscall.SIGHUP))
		case "crash":
			C.crash_in_c(nil)
		case "jump":
			C.call(nil)
		}
		return nil
	}, comm.WithFabric("ucx"))
}
