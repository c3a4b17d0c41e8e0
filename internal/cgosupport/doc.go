// Package cgosupport holds what every binding of a vendor's C library needs.
//
// A binding imports it, under its back end's build tag, and gets:
//
//   - [Pin], which lends a Go buffer to C beyond the end of a call, and [Buffer], which copies a
//     short one instead.
//   - Calloc and Free, for the records whose addresses the library keeps.
//   - Go's own signal handling. Before the runtime starts, the handlers that
//     a vendor's library installed as it loaded are removed. Go would
//     otherwise pass a fault in C to them, and print no goroutine stacks. They
//     are known by the name of their file, so the library must be a shared one.
//   - KeepSignals, to wrap a call that may install handlers later, such as the
//     library's initialisation.
//   - C frames in crash reports and CPU profiles. The runtime takes only one
//     provider of those, so the build tag nocgotraceback leaves ours out, for
//     programs that import another, such as cgosymbolizer.
//
// All but Pin and Buffer need Linux and cgo. A program without a vendor's back end does not
// import the package, and so needs neither.
package cgosupport
