package settings_test

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/settings"
)

func TestNetworkValuesAsPeopleTypeThem(t *testing.T) {
	setOnly(t, "WEFT_IFACE=IB0, 10.1.2.3/16,Ethernet 2,FD00::1,\r", "WEFT_PORTS=50000 - 50099",
		"WEFT_ADDR= [FD00::1]:7400\r", "WEFT_RANK=0", "WEFT_SIZE=08")
	s, err := settings.Load()
	require.NoError(t, err)
	assert.Equal(t, "[IB0 10.1.0.0/16 Ethernet 2 fd00::1/128]", fmt.Sprint(s.Interfaces))
	assert.Equal(t, settings.PortRange{First: 50000, Last: 50099}, s.Ports)
	assert.Equal(t, "[fd00::1]:7400", s.Addr)
	assert.Equal(t, [2]int{0, 8}, [2]int{s.Rank, s.Size})

	inside, outside := netip.MustParseAddr("10.1.9.9"), netip.MustParseAddr("10.2.0.1")
	assert.True(t, s.Interfaces[0].Selects("ib0", outside))
	assert.False(t, s.Interfaces[0].Selects("ib1", inside))
	assert.True(t, s.Interfaces[1].Selects("eth0", inside))
	assert.False(t, s.Interfaces[1].Selects("eth0", outside))
}

func TestBadNetworkValues(t *testing.T) {
	for _, pair := range []string{
		"WEFT_IFACE=,", "WEFT_IFACE=10.1.0.0/33", "WEFT_IFACE=10.1/16",
		"WEFT_PORTS=0-9", "WEFT_PORTS=9-8", "WEFT_PORTS=1-65536", "WEFT_PORTS=5000-", "WEFT_PORTS=1,2",
		"WEFT_ADDR=node1", "WEFT_ADDR=:7400", "WEFT_ADDR=node1:0", "WEFT_ADDR=fd00::1:7400", "WEFT_ADDR=tcp://node1:7400",
		"WEFT_RANK=-1", "WEFT_RANK=$RANK", "WEFT_SIZE=0", "WEFT_START_TIMEOUT=60",
	} {
		setOnly(t, pair)
		name, _, _ := strings.Cut(pair, "=")
		_, err := settings.Load()
		assert.ErrorContains(t, err, name, pair)
	}
}
