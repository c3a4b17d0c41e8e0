package engine

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/engine/link"
)

// A device is a [link.Accessor] whose accesses end when a test says so.
type device struct {
	copies    bool // puts
	started   []*link.Access
	abandoned []int
	freed     []link.Key
}

var deviceKey = link.Key{1, 2, 3}

func (d *device) Native(fabric.AtomicKind, int) bool    { return true }
func (d *device) Alloc(n int) ([]byte, link.Key, error) { return make([]byte, n), deviceKey, nil }
func (d *device) Free(key link.Key)                     { d.freed = append(d.freed, key) }
func (d *device) Abandon(peer int)                      { d.abandoned = append(d.abandoned, peer) }

func (d *device) Start(a *link.Access) bool {
	d.started = append(d.started, a)
	return d.copies && a.Kind == link.Put
}

// An origin is rank 0, attached to a region of rank 1.
type origin struct {
	*node
	rma    *RMA
	device *device
	remote fabric.Remote
}

func newOrigin(t *testing.T) *origin {
	o := &origin{node: newNetwork(t, 2, roomy).nodes[0], device: new(device)}
	o.rma = NewRMA(o.Engine, o.device)
	region, err := o.rma.Alloc(64)
	require.NoError(t, err)
	o.remote, err = o.rma.Attach(1, region.Key)
	require.NoError(t, err)
	o.rma.Free(region)
	require.Equal(t, []link.Key{deviceKey}, o.device.freed)
	return o
}

func (o *origin) access(method func(*fabric.Op, fabric.Remote, int) bool) *call {
	op := fabric.Op{Envelope: fabric.Envelope{Peer: 1}, Buf: make([]byte, 8)}
	return o.begin(&call{Op: op}, func(op *fabric.Op) bool { return method(op, o.remote, 16) })
}

func (o *origin) flushRemote(peer int) *call {
	return o.begin(&call{Op: fabric.Op{Envelope: fabric.Envelope{Peer: peer}}}, o.rma.FlushRemote)
}

// end ends the i-th access that was started.
func (o *origin) end(i int, err error) {
	o.device.started[i].Done(err)
	o.net.drain()
}

func TestAccessConnectsAndNamesTheMemory(t *testing.T) {
	o := newOrigin(t)
	get := o.access(o.rma.Get)
	assert.Equal(t, []int{1}, o.dialled)
	a := o.device.started[0]
	assert.Equal(t, []any{link.Get, 1, deviceKey, 16}, []any{a.Kind, a.Peer, a.Key, a.Offset})
	assert.False(t, o.Cancel(&get.Op))
	require.False(t, get.done)
	o.end(0, nil)
	requireDone(t, get)
}

func TestFlushRemoteWaitsForEarlierWritesAlone(t *testing.T) {
	for _, peer := range []int{1, fabric.AllPeers} {
		o := newOrigin(t)
		o.device.copies = true
		require.True(t, o.access(o.rma.Put).inline)
		o.access(o.rma.Get)
		flush := o.flushRemote(peer)
		o.access(o.rma.Put)
		o.net.drain()
		require.False(t, flush.done)
		o.end(0, nil)
		requireDone(t, flush)
	}
}

func TestFlushRemoteReportsAPutThatCompletedEarlyAndWasLost(t *testing.T) {
	o := newOrigin(t)
	o.device.copies = true
	requireDone(t, o.access(o.rma.Put))
	o.end(0, errCut)
	assert.ErrorIs(t, o.flushRemote(fabric.AllPeers).Err, errCut)
}

func TestAnErrorOfOneAccessFailsNoOther(t *testing.T) {
	o := newOrigin(t)
	put := o.access(o.rma.Put)
	o.end(0, errCut)
	assert.ErrorIs(t, put.Err, errCut)
	requireDone(t, o.flushRemote(1))
}

func TestAccessesOutliveTheirPeerUntilTheLinkLetsGo(t *testing.T) {
	o := newOrigin(t)
	put, flush := o.access(o.rma.Put), o.flushRemote(1)
	o.Failed(1, errCut)
	o.net.drain()
	assert.Equal(t, []int{1}, o.device.abandoned)
	require.False(t, put.done || flush.done)

	o.end(0, errors.New("abandoned"))
	later := o.access(o.rma.Get)
	assert.Len(t, o.device.started, 1)
	for _, c := range []*call{put, flush, later, o.flushRemote(1)} {
		assert.ErrorIs(t, c.Err, fabric.ErrPeerFailed)
		assert.ErrorIs(t, c.Err, errCut)
	}
}

func TestFlushRemoteOfAFailedPeerFailsThoughNothingWasAccessed(t *testing.T) {
	o := newOrigin(t)
	requireDone(t, o.flushRemote(1))
	assert.Empty(t, o.dialled)
	o.Failed(1, errCut)
	assert.ErrorIs(t, o.flushRemote(1).Err, fabric.ErrPeerFailed)
}

func TestAttachRejectsAKeyOfAnotherSize(t *testing.T) {
	o := newOrigin(t)
	for _, size := range []int{0, 23, 25} {
		_, err := o.rma.Attach(1, make([]byte, size))
		assert.ErrorContains(t, err, "not 24")
	}
}
