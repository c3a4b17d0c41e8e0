package fallback

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/engine/node"
)

var sampleAddress = address{
	node: node.Address{Host: 1, Socket: 2}, network: 3, hostname: "nid00042", loopback: "1",
	tcp: []netip.AddrPort{netip.MustParseAddrPort("127.0.0.1:7"), netip.MustParseAddrPort("[fd00::1]:8")},
}

func TestAnAddressIsShortAndKeepsEveryField(t *testing.T) {
	encoded := sampleAddress.encode()
	require.LessOrEqual(t, len(encoded), 64)
	parsed, err := parseAddress(encoded)
	require.NoError(t, err)
	require.Equal(t, sampleAddress, parsed)
}

// An address that is accepted survives being published again, and offers only
// what can be dialled. Nothing is dialled here.
func FuzzAddress(f *testing.F) {
	whole := sampleAddress.encode()
	for length := range len(whole) + 1 {
		f.Add(whole[:length])
	}
	f.Add(address{tcp: []netip.AddrPort{{}}}.encode())
	f.Add(address{tcp: []netip.AddrPort{netip.MustParseAddrPort("192.0.2.9:0")}}.encode())
	f.Fuzz(func(t *testing.T, encoded []byte) {
		a, err := parseAddress(encoded)
		if err != nil {
			return
		}
		for _, candidate := range a.tcp {
			require.True(t, candidate.IsValid() && candidate.Port() > 0, candidate)
		}
		again, err := parseAddress(a.encode())
		require.NoError(t, err)
		require.Equal(t, a, again)
	})
}
