package link

import "github.com/weft-hpc/weft/fabric"

// A View is a message's buffer that is not contiguous. Its bytes travel packed, and offsets
// count those. A caller stays within Size.
type View interface {
	Size() int

	// Pack fills packed with the bytes from offset on, and Unpack does the reverse.
	Pack(packed []byte, offset int)
	Unpack(packed []byte, offset int)
}

// A Part is the bytes of a View that are one frame's payload.
type Part struct {
	View        View
	Offset, Len int
}

// PackInto packs the part at the start of buf, and returns what it has filled.
func (p Part) PackInto(buf []byte) []byte {
	p.View.Pack(buf[:p.Len], p.Offset)
	return buf[:p.Len]
}

// A ViewFabric is a Fabric that packs a View straight into its links' memory, and unpacks
// it from there, a frame at a time. The engine is one.
//
// Each method is the Fabric's with a View in place of op.Buf, which must be empty. The View
// is the fabric's for as long as the Op is. The other side's buffer may be of either kind.
type ViewFabric interface {
	// TakesViews reports whether the other methods may be called. It lets a wrapper
	// answer for the fabric inside it.
	TakesViews() bool

	SendView(op *fabric.Op, v View) (done bool)
	RecvView(op *fabric.Op, v View) (done bool)
	RecvClaimedView(m fabric.Message, op *fabric.Op, v View) (done bool)
}
