//go:build unix

package bootstrap_test

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/weft-hpc/weft/internal/bootstrap"
)

// unevenMapping returns Slurm's process mapping for nodes that hold 64 and 63
// ranks by turns, and the number of ranks.
func unevenMapping(nodes int) (mapping string, size int) {
	var blocks strings.Builder
	for node := range nodes {
		ranks := 64 - node%2
		fmt.Fprintf(&blocks, ",(%d,1,%d)", node, ranks)
		size += ranks
	}
	return "(vector" + blocks.String() + ")", size
}

// serveAsSlurm answers rank 0 as Slurm does, whose vallen_max does not apply to
// the process mapping. mappingReply is the fields of the reply that holds it.
func serveAsSlurm(conn *os.File, mappingReply string) {
	var stored string
	for requests := bufio.NewScanner(conn); requests.Scan(); {
		request := requests.Text()
		var reply string
		switch strings.Fields(request)[0] {
		case "cmd=init":
			reply = "cmd=response_to_init rc=0 pmi_version=1 pmi_subversion=1"
		case "cmd=get_maxes":
			reply = "cmd=maxes rc=0 kvsname_max=256 keylen_max=64 vallen_max=1024"
		case "cmd=get_my_kvsname":
			reply = "cmd=my_kvsname rc=0 kvsname=7.0"
		case "cmd=put":
			_, stored, _ = strings.Cut(request, " value=")
			reply = "cmd=put_result rc=0"
		case "cmd=barrier_in":
			reply = "cmd=barrier_out rc=0"
		case "cmd=get":
			reply = "cmd=get_result rc=0 value=" + stored
			if strings.HasSuffix(request, "key=PMI_process_mapping") {
				reply = "cmd=get_result " + mappingReply
			}
		case "cmd=finalize":
			reply = "cmd=finalize_ack rc=0"
		}
		fmt.Fprintln(conn, reply)
	}
}

// printIdentity joins the job, says how, and leaves it.
func printIdentity(t *testing.T) {
	s, err := bootstrap.Open(t.Context())
	require.NoError(t, err)
	id := s.Identity()
	fmt.Printf("launcher %q, size %d, local size %d.\n", id.Launcher, id.Size, id.LocalSize)
	require.NoError(t, s.Close(t.Context()))
}

func TestProcessMappingOfAnyLength(t *testing.T) {
	if os.Getenv(launcherVariable) != "" {
		printIdentity(t)
		return
	}
	small, smallSize := unevenMapping(200)
	large, largeSize := unevenMapping(10_000)
	for name, c := range map[string]struct {
		reply           string
		size, localSize int
	}{
		"200 nodes":    {"rc=0 value=" + small, smallSize, 64},
		"10,000 nodes": {"rc=0 value=" + large, largeSize, 64},
		"cut":          {"rc=0 value=" + strings.TrimSuffix(large, ")"), largeSize, 0},
		"malformed":    {"rc=0 value=" + strings.ReplaceAll(large, "),(", "), ("), largeSize, 0},
		"empty":        {"rc=0 value=", largeSize, 0},
		"absent":       {"rc=1", largeSize, 0},
	} {
		fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
		require.NoError(t, err)
		ours, theirs := os.NewFile(uintptr(fds[0]), "launcher"), os.NewFile(uintptr(fds[1]), "rank")
		go func() {
			defer ours.Close()
			serveAsSlurm(ours, c.reply)
		}()
		rank := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$", "-test.timeout=1m")
		rank.ExtraFiles = []*os.File{theirs}
		rank.Env = append(rank.Environ(), launcherVariable+"=pmi", "GORACE=atexit_sleep_ms=0",
			"PMI_FD=3", "PMI_RANK=0", fmt.Sprint("PMI_SIZE=", c.size))
		out, err := rank.CombinedOutput()
		theirs.Close()
		assert.NoError(t, err, name)
		assert.Contains(t, string(out), fmt.Sprintf(`"pmi", size %d, local size %d.`, c.size, c.localSize), name)
	}
}
