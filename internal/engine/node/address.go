package node

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
)

// An Address is a rank's place among the hosts. A back end publishes it as a part of its own
// address, so that it costs no fence. It has a fixed size for [encoding/binary], of 16 bytes.
type Address struct {
	Host   uint64 // the Digest of host.ID
	Socket uint64 // names the rank's Unix socket; zero if the rank has no shm link
}

// Digest shortens a text that identifies a host or a part of one. Two of 100,000 such texts
// have the same digest in fewer than one job in a billion.
func Digest(id string) uint64 {
	sum := sha256.Sum256([]byte(id))
	return binary.LittleEndian.Uint64(sum[:])
}

// socketName is that of an abstract socket, which leaves no file.
func (a Address) socketName() string { return fmt.Sprintf("@weft-%016x", a.Socket) }
