package cluster_test

// What the test binary does when it is started as a rank, or as a stranger.

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/weft-hpc/weft/fabric/comm"
	machine "github.com/weft-hpc/weft/internal/host"
)

const asRank, asMain, asStranger, asSniffer, asAbandoner = "rank", "main", "stranger", "sniffer", "abandoner"

// A step is a part of a rank's program.
type step = func(ctx context.Context, job *comm.Job) error

var steps = map[string]step{
	"pause": pause, "exchange": exchange, "cancel": cancelAnySource, "window": window,
	"deadlock": deadlock,
	"relay":    relay, "crowd": crowd, "abort": abort, "panic": crash,
	"idle": outlive(idle), "swap": outlive(swap), "stream": outlive(stream),
	"send up": sendOnce(0, 1), "send down": sendOnce(1, 0), "send unasked": sendUnasked, "liveness": watchEveryRank,
	"quit": quit, "survive": survive, "outlast": outlast, "confide": confide,
}

// rank returns the command line of a rank that takes the named steps.
func rank(t *testing.T, steps ...string) []string {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	return append([]string{self, asRank}, steps...)
}

// underMain is like rank, for one step that is the body of comm.Main.
func underMain(t *testing.T, step string) []string { return []string{rank(t)[0], asMain, step} }

func TestMain(m *testing.M) {
	var err error
	switch {
	case len(os.Args) > 1 && os.Args[1] == asRank:
		err = beRank(os.Args[2:])
	case len(os.Args) > 1 && os.Args[1] == asMain:
		comm.Main(func(ctx context.Context, world *comm.Team) error { return steps[os.Args[2]](ctx, world.Job()) })
	case len(os.Args) > 1 && os.Args[1] == asStranger:
		err = beStranger(os.Args[2:])
	case len(os.Args) > 1 && os.Args[1] == asSniffer:
		err = beSniffer(os.Args[2:])
	case len(os.Args) > 1 && os.Args[1] == asAbandoner:
		err = beAbandoner()
	default:
		if programs, err = os.MkdirTemp("", "weft-cluster"); err == nil {
			m.Run()
			err = os.RemoveAll(programs)
		}
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func beRank(names []string) error {
	if os.Getenv("WEFTTEST_SECCOMP") != "" {
		if err := denyCrossCopy(); err != nil {
			return err
		}
	}
	ctx := context.Background()
	job, err := comm.Init(ctx)
	if err != nil {
		return err
	}
	for _, name := range names {
		if err := steps[name](ctx, job); err != nil {
			fmt.Fprintf(os.Stderr, "%s: %v\n", name, err)
			job.Abort(1)
		}
	}
	return job.Close(ctx)
}

// pause holds a job that has made some connections, until its input ends.
func pause(ctx context.Context, job *comm.Job) error {
	if err := comm.Barrier(ctx, job.World()); err != nil {
		return err
	}
	fmt.Println("paused")
	_, err := io.Copy(io.Discard, os.Stdin)
	return err
}

// exchange sends every other rank a small and a large message, and reports who
// shares the host and which links carried them.
func exchange(ctx context.Context, job *comm.Job) error {
	world := job.World()
	me, n := world.Rank(), world.Size()
	for _, size := range []int{8, 1 << 20} {
		for distance := 1; distance < n; distance++ {
			to, from := (me+distance)%n, (me+n-distance)%n
			got := make([]byte, size)
			sent := comm.Isend(world, bytes.Repeat([]byte{byte(me + 1)}, size), to, 0)
			if err := comm.WaitAll(ctx, sent, comm.Irecv(world, got, from, 0)); err != nil {
				return err
			}
			if bytes.Count(got, []byte{byte(from + 1)}) != size {
				return fmt.Errorf("%d bytes from rank %d are damaged", size, from)
			}
		}
	}

	local, err := world.SplitHost(ctx)
	if err != nil {
		return err
	}
	neighbours := make([]int, local.Size())
	if err := comm.Allgather(ctx, local, neighbours, []int{me}); err != nil {
		return err
	}
	var links []string
	for _, traffic := range job.Stats().Sent {
		if traffic.Bytes >= 1<<20 {
			links = append(links, traffic.Link)
		}
	}
	slices.Sort(links)
	fmt.Printf("rank %d is with %v and used %s.\n", me, neighbours, strings.Join(slices.Compact(links), " and "))
	return nil
}

// cancelAnySource checks that a cancelled receive takes nothing that any rank
// sends later.
func cancelAnySource(ctx context.Context, job *comm.Job) error {
	const tag = 7
	world := job.World()
	untouched := []int{-1}
	if !comm.Irecv(world, untouched, comm.AnySource, tag).Cancel() {
		return errors.New("a receive that had not matched was not cancelled")
	}
	if err := comm.Barrier(ctx, world); err != nil {
		return err
	}
	var sends []*comm.Request
	for to := range world.Size() {
		sends = append(sends, comm.Isend(world, []int{world.Rank()}, to, tag))
	}
	seen := make(map[int]bool)
	for range world.Size() {
		got := make([]int, 1)
		status, err := comm.Recv(ctx, world, got, comm.AnySource, tag)
		if err != nil {
			return err
		}
		if got[0] != status.Source || seen[status.Source] || untouched[0] != -1 {
			return fmt.Errorf("got %d from rank %d after %v; the cancelled buffer holds %d", got[0], status.Source, seen, untouched[0])
		}
		seen[status.Source] = true
	}
	return comm.WaitAll(ctx, sends...)
}

// window has every rank put to, get from and count on every other, so that
// atomics on mapped memory race with those that come as messages.
func window(ctx context.Context, job *comm.Job) error {
	const rounds = 50
	world := job.World()
	me, n := world.Rank(), world.Size()
	w, err := comm.NewWindow[int64](ctx, world, n+1) // a slot for each rank, and a counter
	if err != nil {
		return err
	}
	for i := range rounds * n {
		if _, err := comm.FetchAdd(ctx, w, i%n, n, 1); err != nil {
			return err
		}
	}
	for target := range n {
		if err := w.Put(ctx, []int64{int64(100*target + me)}, target, me); err != nil {
			return err
		}
	}
	if err := w.Fence(ctx); err != nil {
		return err
	}
	for target := range n {
		got, want := make([]int64, n+1), make([]int64, n+1)
		for origin := range n {
			want[origin] = int64(100*target + origin)
		}
		want[n] = int64(rounds * n)
		if err := w.Get(ctx, got, target, 0); err != nil {
			return err
		}
		if !slices.Equal(got, want) {
			return fmt.Errorf("rank %d holds %v, not %v", target, got, want)
		}
	}

	maps, err := os.ReadFile("/proc/self/maps")
	if err != nil {
		return err
	}
	if err := w.Free(ctx); err != nil {
		return err
	}
	after, err := os.ReadFile("/proc/self/maps")
	for line := range strings.Lines(string(maps)) {
		if strings.Contains(line, "/memfd:") && !strings.Contains(string(after), line) {
			fmt.Printf("rank %d had its window in inode %s.\n", me, strings.Fields(line)[4])
		}
	}
	return err
}

// relay passes a message round the ranks, so that each dials only the next.
func relay(ctx context.Context, job *comm.Job) error {
	world := job.World()
	if world.Rank() > 0 {
		if _, err := comm.Recv(ctx, world, []byte{}, comm.AnySource, 0); err != nil {
			return err
		}
	}
	err := comm.Send(ctx, world, []byte{}, (world.Rank()+1)%world.Size(), 0)
	if err == nil && world.Rank() == 0 {
		_, err = comm.Recv(ctx, world, []byte{}, comm.AnySource, 0)
	}
	return err
}

// crowd reports whether a rank of a job on one host will yield its core.
func crowd(_ context.Context, job *comm.Job) error {
	fmt.Printf("cores: %d; crowded: %v\n", runtime.NumCPU(), machine.Oversubscribed(job.World().Size()))
	return nil
}

// abort and crash end the last rank, while the others make no call that could
// tell them.
func abort(_ context.Context, job *comm.Job) error { return asLast(job, func() { job.Abort(7) }) }
func crash(_ context.Context, job *comm.Job) error {
	return asLast(job, func() { panic("on purpose") })
}

// quit has rank 1 leave early, and rank 0 deal with that.
func quit(ctx context.Context, job *comm.Job) error {
	if job.World().Rank() == 1 {
		ended, cancel := context.WithCancel(ctx)
		cancel()
		_ = job.Close(ended) // which only says that the context has ended
		return nil
	}
	if _, err := comm.Probe(ctx, job.World(), comm.AnySource, 0); !errors.Is(err, comm.ErrPeerFailed) {
		return errors.Join(errors.New("rank 1 has not failed"), err)
	}
	return nil
}

func asLast(job *comm.Job, f func()) error {
	if world := job.World(); world.Rank() == world.Size()-1 {
		f()
	}
	time.Sleep(patience)
	return errors.New("this rank outlived its job")
}

// beStranger makes two connections to each address. It sends junk on one, which
// must be dropped, and nothing on the other until its input ends.
func beStranger(addresses []string) error {
	for _, address := range addresses {
		silent, err := net.Dial("tcp", address)
		if err != nil {
			return err
		}
		defer silent.Close()
		noisy, err := net.Dial("tcp", address)
		if err != nil {
			return err
		}
		fmt.Fprint(noisy, "GET /metrics HTTP/1.1\r\nHost: node0\r\nAccept: */*\r\n\r\n")
		if reply, _ := io.ReadAll(noisy); len(reply) > 0 { // a reset drops it too
			return fmt.Errorf("%s answered %q", address, reply)
		}
	}
	fmt.Println("dropped")
	_, err := io.Copy(io.Discard, os.Stdin)
	return err
}

// denyCrossCopy does to this process what a container's seccomp profile may.
func denyCrossCopy() error {
	const equals = unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}, // the system call's number
		{Code: equals, K: unix.SYS_PROCESS_VM_READV, Jt: 2},
		{Code: equals, K: unix.SYS_PROCESS_VM_WRITEV, Jt: 1},
		{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW},
		{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)},
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	_, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_TSYNC, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return os.NewSyscallError("seccomp", errno)
	}
	if _, err := unix.ProcessVMReadv(os.Getpid(), nil, nil, 0); !errors.Is(err, unix.EPERM) {
		return errors.Join(errors.New("the filter has no effect"), err)
	}
	return nil
}
