// Package fastpath has the switch that turns off every fast path: code that gives a
// common case the result of the general code beside it, only sooner. The tests run
// both ways, so that neither hides a fault of the other. It imports nothing.
package fastpath
