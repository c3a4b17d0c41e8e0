//go:build ofi && linux && cgo

package ofi

import "github.com/weft-hpc/weft/fabric"

// Fail has f give up on a peer, as it does after an error of the provider.
func Fail(f fabric.Fabric, peer int, cause error) { f.(*rank).nic.peer(peer).fail(cause) }

// HasNews reports whether another goroutine has left something for f's next Progress.
func HasNews(f fabric.Fabric) bool { return f.(*rank).Posted.Full() }
