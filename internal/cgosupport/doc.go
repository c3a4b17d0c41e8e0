// Package cgosupport holds what every back end that calls a vendor's C library
// needs. It imports only the standard library.
//
// A back end's cgo files import it, under that back end's build tag, and get:
//
//   - [Pin], which lends a Go buffer to C beyond the end of a call.
//   - Go's own signal handling. Before the runtime starts, the handlers that
//     libucs, libmxm or libugni installed as it loaded are removed. Go would
//     otherwise pass a fault in C to them, and print no goroutine stacks. They
//     are known by the name of their file, so the library must be a shared one.
//   - KeepSignals, to wrap a call that may install handlers later, such as the
//     library's initialisation.
//   - C frames in crash reports and CPU profiles. The runtime takes only one
//     provider of those, so the build tag nocgotraceback leaves ours out, for
//     programs that import another, such as cgosymbolizer.
//
// All but Pin need Linux, cgo, and one of the tags ucx, ugni and mxm.
package cgosupport
