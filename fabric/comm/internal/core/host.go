package core

// What a rank knows of its host, and the memory that it can share there.

import (
	"context"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/bootstrap"
	"github.com/weft-hpc/weft/internal/engine/loopback"
	"github.com/weft-hpc/weft/internal/engine/shm"
	"github.com/weft-hpc/weft/internal/host"
	"github.com/weft-hpc/weft/internal/locality"
)

// Host returns a number that is the same for ranks on one host.
func (j *Job) Host() uint64 {
	if j.config.Hosts != nil {
		return uint64(j.config.Hosts[j.rank])
	}
	return host.Digest(host.ID())
}

// IsOnOneHost reports whether all ranks know that they are, with no message.
func (j *Job) IsOnOneHost() bool { return j.oneHost }

// findOneHost needs nothing of the other ranks, and gives them all the same answer.
func findOneHost(ctx context.Context, cfg *Config, session bootstrap.Session, isGoroutine bool) (bool, error) {
	id := session.Identity()
	if isGoroutine || id.Size == 1 {
		return cfg.Hosts == nil, nil
	}
	return locality.AskSession(ctx, session, id.Rank)
}

// sharesMemory reports whether windows and collectives may use shared memory. WEFT_SHM does
// not apply to the fabrics that are themselves Weft's shared memory.
func (j *Job) sharesMemory() bool {
	switch j.fabricName {
	case "loopback", "shm", "fallback":
		return true
	}
	return j.config.Settings.Shm
}

// CollectivesMayShare reports whether teams are to try for shared memory. Checked ones are not, so
// that under Local the race detector sees every transfer, unless the test has chosen a placement.
func (j *Job) CollectivesMayShare() bool { return !j.config.Settings.Check || j.config.Hosts != nil }

// HostMemory returns the memory that ranks of one host can share whatever their fabric, or nil if
// WEFT_SHM turns it off.
func (j *Job) HostMemory() fabric.Mapper {
	switch {
	case !j.sharesMemory():
		return nil
	case j.local != nil:
		return processMemory{}
	}
	return hostMemory{j.session.Identity().LocalSize}
}

type hostMemory struct{ localRanks int }

func (m hostMemory) Share(n int) (fabric.Shared, error) { return shm.Share(n, m.localRanks) }

func (hostMemory) Map(ctx context.Context, key []byte) (fabric.Mapping, error) {
	return shm.Map(ctx, key)
}

type processMemory struct{}

func (processMemory) Share(n int) (fabric.Shared, error) { return loopback.Share(n), nil }

func (processMemory) Map(_ context.Context, key []byte) (fabric.Mapping, error) {
	return loopback.Map(key)
}
