package mesh

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/weft-hpc/weft/internal/network"
)

func TestALinkLocalAddressWaitsForASlowRoutableOne(t *testing.T) {
	linkLocal := network.Target{Kind: network.LinkLocal}
	r := &race{began: time.Now().Add(-2 * stagger), running: 1}
	assert.False(t, r.mayStart(linkLocal), "the routable one may only have lost a packet")
	r.running = 0
	assert.True(t, r.mayStart(linkLocal), "it has failed")
	r.running, r.began = 1, time.Now().Add(-2*lastResortDelay)
	assert.True(t, r.mayStart(linkLocal), "it has had its time")
}
