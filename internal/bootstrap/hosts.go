package bootstrap

import (
	"bytes"
	"context"
	"encoding/binary"

	"github.com/weft-hpc/weft/internal/host"
)

// hostDigest stands for this rank's host. It is short because a fence copies every rank's to
// every node.
func hostDigest() []byte { return binary.LittleEndian.AppendUint64(nil, host.Digest(host.ID())) }

// allOnHost reports whether every rank has put this digest under hostKey.
//
// It stops at the first other host, and so reads at most one digest more than this host has
// ranks. It starts half the job away, so on several hosts one or two reads are usual.
func allOnHost(ctx context.Context, s store, id Identity, digest []byte) (bool, error) {
	// A job on one host is read in full by each of its ranks, unless the launcher compares.
	if id.Launcher == WeftRun && s.(pmiStore).allPutTheSame(ctx, hostKey) {
		return true, nil
	}
	for i := range id.Size {
		rank := (id.Rank + id.Size/2 + i) % id.Size
		theirs, err := s.Get(ctx, rank, hostKey)
		if err != nil || !bytes.Equal(theirs, digest) {
			return false, err
		}
	}
	return true, nil
}
