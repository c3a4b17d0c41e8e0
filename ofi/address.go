//go:build ofi && linux && cgo

package ofi

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/weft-hpc/weft/internal/engine/node"
	"github.com/weft-hpc/weft/internal/fields"
	"github.com/weft-hpc/weft/internal/oob/liveness"
	"github.com/weft-hpc/weft/internal/scaffold"
)

const addressKey = "ofi"

// An address is what a rank publishes. Peers fetch it when they first need it, so starting
// costs a rank about the same in a job of any size.
type address struct {
	node     node.Address
	provider string
	contact  contact
	liveness liveness.Address
}

// A contact is all that it takes to send a rank frames.
type contact struct {
	// token is random, and in every frame for the rank. So the rank takes none from a stranger,
	// or from another job whose dead rank once had the same name.
	token uint64
	name  []byte // of the endpoint
}

func (c contact) encode() []byte {
	return append(binary.LittleEndian.AppendUint64(nil, c.token), c.name...)
}

// decodeContact returns a contact that shares the memory of b.
func decodeContact(b []byte) (contact, error) {
	if len(b) <= 8 {
		return contact{}, fmt.Errorf("an endpoint's address of %d bytes", len(b))
	}
	return contact{binary.LittleEndian.Uint64(b), b[8:]}, nil
}

func (a address) encode() []byte {
	place, _ := binary.Append(nil, binary.LittleEndian, a.node) // it has a fixed size
	return fields.Join(place, []byte(a.provider), a.contact.encode(), a.liveness.Encode())
}

func decodeAddress(b []byte) (a address, err error) {
	parts, err := fields.Split(b, 4)
	if err != nil {
		return a, err
	}
	var errs [3]error
	_, errs[0] = binary.Decode(parts[0], binary.LittleEndian, &a.node)
	a.provider = string(parts[1])
	a.contact, errs[1] = decodeContact(parts[2])
	a.liveness, errs[2] = liveness.DecodeAddress(parts[3])
	return a, errors.Join(errs[:]...)
}

// publish returns once every rank has published its address.
func (n *nic) publish(ctx context.Context) error {
	a := address{node: n.node.Address(), provider: n.ep.Provider, contact: n.contact, liveness: n.monitor.Address()}
	if err := scaffold.Publish(ctx, n.cfg.Bootstrap, addressKey, a.encode()); err != nil {
		return err
	}
	return n.monitor.Join(ctx, func(ctx context.Context, rank int) (liveness.Address, error) {
		a, err := n.fetchAddress(ctx, rank)
		return a.liveness, err
	})
}

// fetchAddress may block, and any goroutine may call it.
func (n *nic) fetchAddress(ctx context.Context, rank int) (address, error) {
	encoded, err := n.cfg.Bootstrap.Get(ctx, rank, addressKey)
	if err != nil {
		return address{}, fmt.Errorf("fetching its address: %w", err)
	}
	a, err := decodeAddress(encoded)
	if err != nil {
		return a, fmt.Errorf("reading its address: %w", err)
	}
	if a.provider != n.ep.Provider {
		return a, fmt.Errorf("its libfabric provider is %s, and this rank's is %s: set FI_PROVIDER to see why", a.provider, n.ep.Provider)
	}
	return a, nil
}
