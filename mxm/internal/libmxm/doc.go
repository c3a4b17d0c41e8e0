// Package libmxm binds the part of Mellanox's MXM 3.x that package mxm uses. It
// knows nothing of envelopes or failures.
//
// An operation is one call into C. MXM may complete it on any thread, so its
// callback only queues the slot, and the next call of Progress returns all that
// have gathered: C never calls Go. Without the mxm build tag the package is
// empty.
package libmxm
