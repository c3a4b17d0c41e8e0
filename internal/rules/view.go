package rules

import (
	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/engine/link"
)

var _ link.ViewFabric = (*checker)(nil)

func (c *checker) TakesViews() bool {
	f, ok := c.fabric.(link.ViewFabric)
	return ok && f.TakesViews()
}

// startView is start for an Op that has a view. It returns the fabric to pass the call to.
func (c *checker) startView(method string, op *fabric.Op) link.ViewFabric {
	c.start(method, op)
	if !c.TakesViews() {
		breach("%s on a fabric that takes no views", method)
	}
	if len(op.Buf) > 0 {
		breach("%s of an Op that has a buffer too", method)
	}
	return c.fabric.(link.ViewFabric)
}

func (c *checker) SendView(op *fabric.Op, v link.View) bool {
	f := c.startView("SendView", op)
	c.checkEnvelope(op.Envelope, 0)
	return c.started(op, f.SendView(op, v))
}

func (c *checker) RecvView(op *fabric.Op, v link.View) bool {
	f := c.startView("RecvView", op)
	c.checkEnvelope(op.Envelope, fabric.AnySource)
	return c.started(op, f.RecvView(op, v))
}

func (c *checker) RecvClaimedView(m fabric.Message, op *fabric.Op, v link.View) bool {
	f := c.startView("RecvClaimedView", op)
	if !release(c.claimed, m.Handle) {
		breach("RecvClaimedView of a message that is not claimed")
	}
	return c.started(op, f.RecvClaimedView(m, op, v))
}
