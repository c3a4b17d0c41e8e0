package node

import (
	"fmt"
)

// An Address is a rank's place among the hosts. A back end publishes it as a part of its own
// address, so that it costs no fence. It has a fixed size for [encoding/binary], of 16 bytes.
type Address struct {
	Host   uint64 // the digest of host.ID
	Socket uint64 // names the rank's Unix socket; zero if the rank has no shm link
}

// socketName is that of an abstract socket, which leaves no file.
func (a Address) socketName() string { return fmt.Sprintf("@weft-%016x", a.Socket) }
