package cluster_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"golang.org/x/sys/unix"

	"github.com/weft-hpc/weft/fabric/comm"
	"github.com/weft-hpc/weft/internal/proctest"
)

const confidence = "a confidence. "

// confide sends rank 1 a short and a long message once its input has ended, and has that rank
// say what became of each.
func confide(ctx context.Context, job *comm.Job) error {
	world := job.World()
	if err := pause(ctx, job); err != nil {
		return err
	}
	for _, repeats := range []int{60, 20_000} {
		text := bytes.Repeat([]byte(confidence), repeats)
		if world.Rank() == 0 {
			if err := comm.Send(ctx, world, text, 1, 0); err != nil && !errors.Is(err, comm.ErrPeerFailed) {
				return err
			}
			continue
		}
		got := make([]byte, len(text))
		_, err := comm.Recv(ctx, world, got, 0, 0)
		switch {
		case err != nil && bytes.Count(got, []byte{0}) == len(got):
			fmt.Printf("%d: nothing was delivered: %v\n", repeats, err)
		case err == nil && bytes.Equal(got, text):
			fmt.Printf("%d: intact\n", repeats)
		default:
			fmt.Printf("%d: damaged\n", repeats)
		}
	}
	return nil
}

// beSniffer reads every packet of its host until its input ends, and then prints how many bytes
// there were, and which of some texts.
func beSniffer(texts []string) error {
	const everyProtocol = unix.ETH_P_ALL << 8 // in the network's byte order
	fd, err := unix.Socket(unix.AF_PACKET, unix.SOCK_RAW|unix.SOCK_NONBLOCK, everyProtocol)
	if err != nil {
		return err
	}
	if err := unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUFFORCE, 64<<20); err != nil {
		return err
	}
	fmt.Println("sniffing")
	if _, err := io.Copy(io.Discard, os.Stdin); err != nil {
		return err
	}
	var capture []byte
	packet := make([]byte, 1<<18)
	for n, err := unix.Read(fd, packet); err == nil; n, err = unix.Read(fd, packet) {
		capture = append(capture, packet[:n]...)
	}
	seen := slices.DeleteFunc(texts, func(text string) bool { return !bytes.Contains(capture, []byte(text)) })
	fmt.Printf("whole: %v; seen: %q\n", len(capture) > 20_000*len(confidence), seen)
	return nil
}

func TestACaptureShowsNoPayload(t *testing.T) {
	hosts := newCluster(t, 2)
	// A rank's address, which passes through the TCP store, has its host's name.
	for encrypt, want := range map[string]string{"0": `["a confidence. " "node1"]`, "1": "[]"} {
		sniffer := hosts[0].start(nil, rank(t)[0], asSniffer, confidence, "node1")
		sniffer.await("sniffing")
		output := meet(hosts, []string{"WEFT_ENCRYPT=" + encrypt}, rank(t, "confide")...).succeed()
		assert.Equal(t, 2, strings.Count(output, "intact"), output)
		assert.Contains(t, sniffer.succeed(), "whole: true; seen: "+want)
	}
}

// The hosts' link has no checksum to catch the change, since the kernel takes a veth for reliable.
func TestAFlippedByteDeliversNothing(t *testing.T) {
	proctest.Need(t, "nft")
	for encrypt, want := range map[string]string{"0": "60: damaged", "1": "60: nothing was delivered: .*rank 0 failed: .*bad record MAC"} {
		hosts := newCluster(t, 2)
		j := meet(hosts, slices.Concat(keepingGoing, []string{"WEFT_ENCRYPT=" + encrypt}), underMain(t, "confide")...)
		j.await("paused")
		// It inverts byte 401 of the short message's TCP segment.
		hosts[1].run("nft", "add table ip flip; add chain ip flip in { type filter hook input priority 0; }; "+
			"add rule ip flip in ip protocol tcp ip length 800-1000 @th,3200,16 set @th,3200,16 ^ 0xff")
		assert.Regexp(t, want, j.succeed())
	}
}

func TestRanksWithNoLauncherMustAgreeToEncrypt(t *testing.T) {
	hosts := newCluster(t, 2)
	start := func(h *host, env ...string) *process {
		return h.start(slices.Concat(meeting, []string{"WEFT_SIZE=2"}, env), rank(t)...)
	}
	start(hosts[0], "WEFT_RANK=0", "WEFT_ENCRYPT=1")
	plain := start(hosts[1], "WEFT_RANK=1")
	assert.Equal(t, 1, plain.finish())
	assert.Contains(t, plain.String(), "only one of the two ends has WEFT_ENCRYPT=1")
}
