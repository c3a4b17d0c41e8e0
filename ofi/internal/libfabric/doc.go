// Package libfabric is the cgo binding of package ofi: one reliable datagram endpoint, with
// untagged messages, RMA and atomics. It chooses the provider, and obeys every mode that it
// offers that provider. It knows nothing of ranks.
//
// It needs Linux, cgo and the build tag ofi. One goroutine at a time may use an [Endpoint].
package libfabric
