package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"
)

// shaping is the queue at both ends of each host's link.
//
// The burst holds two of the kernel's 64 KiB packets, so that tbf need not split
// them, and a timer that is late loses no bandwidth. It is no larger because an
// idle link passes that much at once. The queue is long enough to drop nothing
// when every host sends to one.
const shaping = "tbf rate 1gbit burst 128kb limit 32mb"

// congestionControl is Linux's default. A namespace would otherwise inherit this machine's, and BBR
// now and then stalls a connection for 100 ms or more.
const congestionControl = "cubic"

const subnet, hostPrefix = "10.77.0.0/24", "node"

func hostName(i int) string    { return fmt.Sprint(hostPrefix, i) }
func hostAddress(i int) string { return fmt.Sprint("10.77.0.", i+1) }

// A host is network, host name and mount namespaces. Its keeper is a process that
// holds them until its input ends, which is at the latest when this program does.
type host struct {
	keeper *exec.Cmd
	input  io.Closer
}

// command returns the command line that runs a program on the host.
func (h host) command(argv ...string) []string {
	pid := strconv.Itoa(h.keeper.Process.Pid)
	return slices.Concat([]string{"nsenter", "--target", pid, "--net", "--uts", "--mount"}, argv)
}

// shell runs a script on the host.
func (h host) shell(ctx context.Context, format string, args ...any) error {
	_, err := output(ctx, nil, h.command("sh", "-ec", fmt.Sprintf(format, args...))...)
	return err
}

func (h host) close() {
	h.killPrograms()
	h.input.Close()
	_ = h.keeper.Wait() // how it ended does not matter
}

// A network is hosts on one bridge, which has namespaces of its own.
type network struct {
	bridge host
	hosts  []host
}

func newNetwork(ctx context.Context, hosts int) (*network, error) {
	bridge, err := newHost()
	if err != nil {
		return nil, err
	}
	n := &network{bridge: bridge}
	if err := n.wire(ctx, hosts); err != nil {
		n.close()
		return nil, err
	}
	return n, nil
}

func (n *network) wire(ctx context.Context, hosts int) error {
	if err := n.bridge.shell(ctx, "ip link add br0 up type bridge"); err != nil {
		return err
	}
	for range hosts {
		if err := n.addHost(ctx); err != nil {
			return err
		}
	}
	// The kernel takes up to a second to tell a bridge that a port has a carrier.
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	return n.bridge.shell(ctx, "while ip -details link | grep -q 'bridge_slave state disabled'; do sleep 0.05; done")
}

// addHost plugs a new host into the bridge. A queue holds back only what leaves by
// its interface, so each end of the link gets one.
func (n *network) addHost(ctx context.Context) error {
	h, err := newHost()
	if err != nil {
		return err
	}
	i := len(n.hosts)
	n.hosts = append(n.hosts, h)
	err = n.bridge.shell(ctx, `
		ip link add port%[1]d master br0 up type veth peer name eth0 netns %[2]d
		tc qdisc add dev port%[1]d root %[3]s`, i, h.keeper.Process.Pid, shaping)
	if err != nil {
		return err
	}
	// What a killed job leaves in the host's own /dev/shm goes with the host.
	return h.shell(ctx, `
		hostname %s
		mount -t tmpfs tmpfs /dev/shm
		ip addr add %s/24 dev eth0
		tc qdisc add dev eth0 root %s
		ip link set lo up
		ip link set eth0 up
		ip route replace %s dev eth0 congctl %s`, hostName(i), hostAddress(i), shaping, subnet, congestionControl)
}

func (n *network) close() {
	for _, h := range n.hosts {
		h.close()
	}
	n.bridge.close()
}

// dispatch returns a shell statement that runs a command on the host whose name is
// the value of an expression.
func (n *network) dispatch(expression, command string) string {
	var b strings.Builder
	fmt.Fprintf(&b, "case %s in\n", expression)
	for i, h := range n.hosts {
		fmt.Fprintf(&b, "%s) exec %s;;\n", hostName(i), strings.Join(h.command(command), " "))
	}
	b.WriteString("*) exit 1;;\nesac\n")
	return b.String()
}

// goodput returns the bytes a second that one TCP stream carries between two
// hosts. A busy machine can only slow a stream, so this is the best of several
// intervals.
func (n *network) goodput(ctx context.Context) (float64, error) {
	sender, receiver, err := n.connect(ctx)
	if err != nil {
		return 0, err
	}
	defer sender.Close()
	defer receiver.Close()
	stop := context.AfterFunc(ctx, func() { receiver.Close() })
	defer stop()
	go func() {
		data := make([]byte, mib)
		for {
			if _, err := sender.Write(data); err != nil {
				return
			}
		}
	}()

	const intervals, intervalMiB = 4, 64
	buf := make([]byte, mib)
	best := 0.0
	for range intervals {
		start := time.Now()
		for range intervalMiB {
			if _, err := io.ReadFull(receiver, buf); err != nil {
				return 0, fmt.Errorf("measuring the link: %w", err)
			}
		}
		best = max(best, intervalMiB*mib/time.Since(start).Seconds())
	}
	return best, nil
}

// connect returns the ends of a TCP connection from the first host to the second.
func (n *network) connect(ctx context.Context) (from, to net.Conn, err error) {
	var listener net.Listener
	err = n.hosts[1].within(func() (err error) {
		listener, err = net.Listen("tcp4", hostAddress(1)+":0")
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	defer listener.Close()
	err = n.hosts[0].within(func() (err error) {
		from, err = new(net.Dialer).DialContext(ctx, "tcp4", listener.Addr().String())
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	to, err = listener.Accept()
	if err != nil {
		from.Close()
		return nil, nil, err
	}
	return from, to, nil
}
