package regcache

import (
	"runtime"
	"unsafe"
	"weak"
)

// An object is a variable of Go's, on the heap or at package level. The zero object is none.
type object struct {
	pointer weak.Pointer[byte]
	cleanup runtime.Cleanup
}

// watchObject returns the object that buf is part of, and has collected called some time after
// its death. It reports false if buf is not Go's memory.
//
// The runtime has no call that asks whether an address is its own. But AddCleanup panics if it
// is not, where weak.Make would end the process. TestForeignMemoryIsNeverKept holds it to that.
func watchObject(buf []byte, collected func()) (o object, ok bool) {
	defer func() { ok = recover() == nil }()
	o.cleanup = runtime.AddCleanup(&buf[0], func(f func()) { f() }, collected)
	o.pointer = weak.Make(&buf[0])
	return o, true
}

// aliveAt reports whether the object lives, with the watched byte at this address. The runtime
// clears a weak pointer before it reuses or releases the memory.
func (o object) aliveAt(address uintptr) bool {
	return uintptr(unsafe.Pointer(o.pointer.Value())) == address
}

// stopWatching cancels the call that watchObject arranged, unless the object has died.
func (o object) stopWatching() {
	if alive := o.pointer.Value(); alive != nil {
		o.cleanup.Stop()
		runtime.KeepAlive(alive) // as Stop requires
	}
}
