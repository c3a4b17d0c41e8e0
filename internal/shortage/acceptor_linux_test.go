package shortage_test

import (
	"net"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/shortage"
	"github.com/weft-hpc/weft/internal/shortage/shortagetest"
)

const timeout = 10 * time.Millisecond

func listen(t *testing.T) *net.TCPListener {
	l, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(t, err)
	return l
}

func dial(t *testing.T, l net.Listener) {
	c, err := net.Dial("tcp", l.Addr().String())
	require.NoError(t, err)
	t.Cleanup(func() { c.Close() })
}

func TestAShortageWithNoDialerIsNoError(t *testing.T) {
	l := listen(t)
	a := shortage.NewAcceptor(l, timeout)
	defer a.Close()
	shortagetest.Exhaust(t, 0)
	time.AfterFunc(20*timeout, func() { assert.NoError(t, l.Close()) })
	_, err := a.Accept()
	assert.ErrorIs(t, err, net.ErrClosed)
}

func TestTheReserveServesEachDialerInTurn(t *testing.T) {
	l := listen(t)
	a := shortage.NewAcceptor(l, timeout)
	defer a.Close()
	dial(t, l)
	dial(t, l)
	shortagetest.Exhaust(t, 0)
	for range 2 {
		c, err := a.Accept()
		assert.ErrorContains(t, err, "ulimit -n")
		require.NotNil(t, c)
		c.Close()
	}
}

// A fullHost is a listener on a host whose table of files is full.
type fullHost struct{ *net.TCPListener }

func (fullHost) Accept() (net.Conn, error) { return nil, syscall.ENFILE }

func TestAShortageThatTheReserveDoesNotCure(t *testing.T) {
	l := listen(t)
	a := shortage.NewAcceptor(fullHost{l}, timeout)
	defer a.Close()
	dial(t, l)
	c, err := a.Accept()
	assert.Nil(t, c)
	assert.ErrorContains(t, err, "fs.file-max")
}
