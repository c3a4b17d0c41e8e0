// Package gni binds the part of Cray's uGNI library that package ugni uses. It
// knows nothing of ranks or frames.
//
// The library is not thread safe, so one goroutine at a time uses a Domain and
// all that was made from it. Whatever the library keeps past a call is C memory
// or is pinned, and C never calls Go. Two threads of C make the blocking calls.
// Without the ugni build tag the package is
// empty.
package gni
