//go:build linux

package cgosupport

// #cgo CFLAGS: -std=gnu99
// #cgo LDFLAGS: -ldl
// void weft_save_signals(void);
// void weft_restore_signals(void);
import "C"

import "sync"

var signalsMu sync.Mutex // guards the actions that signals.c has saved

// KeepSignals calls f, and then puts back every signal action that f replaced
// with a C handler. Calls of it run one at a time.
func KeepSignals(f func()) {
	signalsMu.Lock()
	defer signalsMu.Unlock()
	C.weft_save_signals()
	defer C.weft_restore_signals()
	f()
}
