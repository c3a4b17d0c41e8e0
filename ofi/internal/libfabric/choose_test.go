//go:build ofi && linux && cgo

package libfabric

import (
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func tcpOn(domain string, ipv4 bool) offer {
	return offer{provider: tcpProvider, fabric: domain, domain: domain, atomics: true, ipv4: ipv4}
}

func adapter(provider, fabric, domain string) offer {
	return offer{provider: provider, fabric: fabric, domain: domain, atomics: true, device: domain}
}

func chosen(t *testing.T, p place, offers ...offer) choice {
	p.sys = fstest.MapFS{
		"cxi0/local_cpulist": {Data: []byte("0-3,8\n")},
		"cxi1/local_cpulist": {Data: []byte("4-7\n")},
		"cxi2/local_cpulist": {Data: []byte("4-7\n")},
		"cxi3/local_cpulist": {Data: []byte("junk\n")},
	}
	c, err := choose(offers, p)
	require.NoError(t, err)
	require.Equal(t, offers[c.index], c.offer)
	return c
}

func TestTheBestProviderIsChosenInAnyOrder(t *testing.T) {
	verbs, efa, unknown := adapter("verbs;ofi_rxm", "ib", "mlx5_0"), adapter("efa", "efa", "efa0"), adapter("new", "f", "d")
	assert.Equal(t, efa, chosen(t, place{}, unknown, tcpOn("eth0", true), verbs, efa).offer)
	verbs.atomics = false
	assert.Equal(t, verbs, chosen(t, place{}, tcpOn("eth0", true), verbs).offer)
}

func TestAnUnknownProviderMustBeNamed(t *testing.T) {
	unknown := adapter("new", "f", "d")
	assert.Equal(t, unknown, chosen(t, place{filter: "new"}, unknown).offer)
	for _, filter := range []string{"", "^tcp"} {
		_, err := choose([]offer{unknown}, place{filter: filter})
		assert.ErrorContains(t, err, "fi_info")
	}
}

func TestRxdDoesNotStandInForRxm(t *testing.T) {
	rxd := adapter("verbs;ofi_rxd", "ib", "mlx5_0-dgram")
	_, err := choose([]offer{rxd}, place{filter: "verbs"})
	assert.ErrorContains(t, err, "FI_PROVIDER=verbs leaves no provider")
	assert.Equal(t, rxd, chosen(t, place{filter: "verbs;ofi_rxd"}, rxd).offer)
}

func TestTCPIsUnaskedUnlessItAloneIsNamed(t *testing.T) {
	for filter, want := range map[string]bool{"": true, "^efa": true, "efa,tcp": true, "tcp": false, tcpProvider: false} {
		assert.Equal(t, want, chosen(t, place{filter: filter}, tcpOn("eth0", true)).unasked, filter)
	}
}

func TestTCPStaysOnLoopbackWithinAHost(t *testing.T) {
	offers := []offer{tcpOn("eth0", false), tcpOn("eth0", true), tcpOn("eth1", true), tcpOn("lo", false), tcpOn("lo", true)}
	assert.Equal(t, tcpOn("eth0", true), chosen(t, place{localRank: 1}, offers...).offer)
	assert.Equal(t, tcpOn("lo", true), chosen(t, place{oneHost: true}, offers...).offer)
}

func TestRanksShareOutTheNearestAdapters(t *testing.T) {
	var offers []offer
	for _, domain := range []string{"cxi0", "cxi1", "cxi1", "cxi2", "cxi3"} {
		offers = append(offers, adapter("cxi", "cxi", domain))
	}
	offers = append(offers, adapter("cxi", "another fabric", "cxi4"))
	for _, c := range []struct {
		cores []int
		want  []string // by local rank
	}{
		{[]int{8}, []string{"cxi0", "cxi0"}},
		{[]int{3, 4, 7}, []string{"cxi1", "cxi2", "cxi1"}},
		{[]int{9}, []string{"cxi0", "cxi1", "cxi2", "cxi3", "cxi0"}},
	} {
		for rank, want := range c.want {
			p := place{localRank: rank}
			for _, core := range c.cores {
				p.cores.Set(core)
			}
			assert.Equal(t, want, chosen(t, p, offers...).domain, "local rank %d on cores %v", rank, c.cores)
		}
	}
}

func TestTheLocalRankIsTheLaunchers(t *testing.T) {
	t.Setenv("PALS_LOCAL_RANKID", "3")
	assert.Equal(t, 3, thisRank(Config{Rank: 70}, "").localRank)
}
