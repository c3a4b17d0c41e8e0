// Package ucp binds the part of UCX's UCP interface that package ucx uses. It
// knows nothing of ranks or envelopes.
//
// An operation is one call into C. Its completion is recorded there, in a slot,
// and the next call of Progress returns all that have gathered: C never calls
// Go. Without the ucx build tag the package is empty.
package ucp
