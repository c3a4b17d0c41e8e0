package mesh

import "github.com/weft-hpc/weft/internal/handshake"

// protocol is the mesh's handshake. Its version covers each link's framing, and
// everything that the layers above put in frames or in shared memory.
var protocol = handshake.Protocol{Name: "wire", Magic: [4]byte([]byte("WEFT")), Version: 1}

const (
	accepted handshake.Verdict = iota + 1 // this is the pair's connection
	crossed                               // another connection is the pair's
	refused                               // the listener has marked the dialer as failed
)
