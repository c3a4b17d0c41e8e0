//go:build mxm && linux && cgo

package mxm

import (
	"context"
	"errors"
	"fmt"

	"github.com/weft-hpc/weft/internal/fields"
	"github.com/weft-hpc/weft/internal/oob/liveness"
	"github.com/weft-hpc/weft/mxm/internal/libmxm"
)

const addressKey = "mxm"

// An address is what a rank publishes.
type address struct {
	version           string
	endpoints         [libmxm.Endpoints][]byte
	messageTransports libmxm.Transports
	accessTransport   libmxm.Transports
	liveness          liveness.Address
}

func (a address) encode() []byte {
	transports := []byte{byte(a.messageTransports), byte(a.accessTransport)} // MXM has six, with a bit each
	return fields.Join([]byte(a.version), a.endpoints[libmxm.Messages], a.endpoints[libmxm.Accesses], transports, a.liveness.Encode())
}

func decodeAddress(encoded []byte) (a address, err error) {
	parts, err := fields.Split(encoded, 5)
	if err != nil {
		return a, err
	}
	transports := parts[3]
	if len(transports) != 2 {
		return a, errors.New("its transports are not two bytes")
	}
	a.version = string(parts[0])
	a.endpoints[libmxm.Messages], a.endpoints[libmxm.Accesses] = parts[1], parts[2]
	a.messageTransports, a.accessTransport = libmxm.Transports(transports[0]), libmxm.Transports(transports[1])
	a.liveness, err = liveness.DecodeAddress(parts[4])
	return a, err
}

// fetchAddress returns what a rank has published. Any goroutine may call it.
func (r *rank) fetchAddress(ctx context.Context, rank int) (address, error) {
	encoded, err := r.Config.Bootstrap.Get(ctx, rank, addressKey)
	if err != nil {
		return address{}, err
	}
	a, err := decodeAddress(encoded)
	if err != nil {
		return a, fmt.Errorf("reading its address: %w", err)
	}
	return a, nil
}

func (r *rank) fetchLivenessAddress(ctx context.Context, rank int) (liveness.Address, error) {
	a, err := r.fetchAddress(ctx, rank)
	return a.liveness, err
}
