//go:build mxm && linux && cgo

package mxm

import "github.com/weft-hpc/weft/fabric"

// SendAs is Send, with another source in the message.
func SendAs(f fabric.Fabric, op *fabric.Op, source int) bool {
	return f.(interface{ sendAs(*fabric.Op, int) bool }).sendAs(op, source)
}

func (r *rank) sendAs(op *fabric.Op, source int) bool {
	defer func(own int) { r.Config.Rank = own }(r.Config.Rank)
	r.Config.Rank = source
	return r.Send(op)
}
