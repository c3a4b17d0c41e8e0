//go:build ucx && linux && cgo

package ucx

import (
	"bytes"
	"context"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/host"
)

const hostKey, oneHostKey = "ucxhost", "ucxonehost"

// onOneHost tells every rank whether all are on one host. The launcher's count
// does not say: to it, containers on a node are one host.
func onOneHost(ctx context.Context, cfg fabric.Config) (bool, error) {
	store, own, verdict := cfg.Bootstrap, []byte(host.ID()), []byte("y")
	err := store.Put(ctx, hostKey, own)
	if err == nil {
		err = store.Barrier(ctx)
	}
	if cfg.Rank == 0 { // alone, so that the launcher gets few questions
		theirs := own
		for rank := cfg.Size - 1; rank > 0 && err == nil && bytes.Equal(theirs, own); rank-- {
			theirs, err = store.Get(ctx, rank, hostKey)
		}
		if !bytes.Equal(theirs, own) {
			verdict = []byte("n")
		}
		if err == nil {
			err = store.Put(ctx, oneHostKey, verdict)
		}
	}
	if err == nil {
		err = store.Barrier(ctx)
	}
	if err == nil {
		verdict, err = store.Get(ctx, 0, oneHostKey)
	}
	return string(verdict) == "y", err
}
