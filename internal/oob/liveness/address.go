package liveness

import (
	"cmp"
	"crypto/rand"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"net/netip"

	"github.com/weft-hpc/weft/internal/fields"
	"github.com/weft-hpc/weft/internal/host"
)

// An Address is what a rank publishes to its job.
type Address struct {
	Host   string           // is the same for ranks that can use each other's Socket
	Socket string           // which any process on the host can list
	Ports  []netip.AddrPort // for other hosts
}

// newAddress returns an Address with no Ports. Every host is sent every rank's, so its two
// names are only as long as it takes to make a collision unlikely.
func newAddress() Address {
	digest := binary.LittleEndian.AppendUint64(nil, host.Digest(cmp.Or(host.Network(), host.ID())))
	return Address{Host: base64.StdEncoding.EncodeToString(digest), Socket: "@weft-" + rand.Text()[:14]}
}

// Encode returns the Address in the form that [DecodeAddress] reads.
func (a Address) Encode() []byte {
	parts := [][]byte{[]byte(a.Host), []byte(a.Socket)}
	for _, port := range a.Ports {
		encoded, _ := port.MarshalBinary() // it never fails
		parts = append(parts, encoded)
	}
	return fields.Join(parts...)
}

// DecodeAddress undoes [Address.Encode].
func DecodeAddress(encoded []byte) (Address, error) {
	parts, err := fields.Split(encoded, 2)
	if err != nil {
		return Address{}, fmt.Errorf("liveness address: %w", err)
	}
	a := Address{Host: string(parts[0]), Socket: string(parts[1])}
	for _, part := range parts[2:] {
		var port netip.AddrPort
		if err := port.UnmarshalBinary(part); err != nil {
			return Address{}, fmt.Errorf("liveness address: %w", err)
		}
		a.Ports = append(a.Ports, port)
	}
	return a, nil
}
