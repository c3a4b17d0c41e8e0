package comm_test

import (
	"context"
	"os"
	"runtime"
	"slices"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/weft-hpc/weft/fabric/comm"
	"github.com/weft-hpc/weft/internal/proctest"
)

// denyCrossCopy does to this process what a container's seccomp profile does.
func denyCrossCopy(t testing.TB) {
	const (
		load  = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS
		equal = unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K
		ret   = unix.BPF_RET | unix.BPF_K
	)
	filter := []unix.SockFilter{
		{Code: load}, // the system call's number
		{Code: equal, K: unix.SYS_PROCESS_VM_READV, Jt: 2},
		{Code: equal, K: unix.SYS_PROCESS_VM_WRITEV, Jt: 1},
		{Code: ret, K: unix.SECCOMP_RET_ALLOW},
		{Code: ret, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)},
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	require.NoError(t, unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
	_, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_TSYNC, uintptr(unsafe.Pointer(&program)))
	require.Zero(t, errno)
	_, err := unix.ProcessVMReadv(os.Getpid(), nil, nil, 0)
	require.ErrorIs(t, err, unix.EPERM)
}

// It is limited to shm, since a vendor's library has its own settings for this.
func TestCrossProcessCopyIsDenied(t *testing.T) {
	for name, denied := range map[string][]string{"to-both": {"0", "1"}, "to-one": {"1"}} {
		t.Run(name, func(t *testing.T) {
			if proctest.IsRank() && slices.Contains(denied, os.Getenv("PMI_RANK")) {
				denyCrossCopy(t)
			}
			runProcesses(t, "shm", 2, exchangeEverySize)
		})
	}
}

func TestBlockedRankSleeps(t *testing.T) {
	const blocked = 400 * time.Millisecond
	busy := func(t testing.TB) time.Duration {
		var usage unix.Rusage
		require.NoError(t, unix.Getrusage(unix.RUSAGE_SELF, &usage))
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	acrossProcesses(t, 5, func(t testing.TB, ctx context.Context, world *comm.Team) {
		require.NoError(t, comm.Barrier(ctx, world))
		before := busy(t)
		switch world.Rank() {
		case 0:
			time.Sleep(blocked)
			for _, rank := range []int{1, 2, 3} {
				cue(t, ctx, world, rank)
			}
			awaitCue(t, ctx, world, 4)
		case 1:
			awaitCue(t, ctx, world, 0)
		case 2:
			require.NoError(t, thirdResult(comm.RecvNew[byte](ctx, world, 0, cueTag)))
		case 3:
			<-comm.Irecv[byte](world, nil, 0, cueTag).Done()
		case 4:
			require.NoError(t, comm.Send[byte](ctx, world, nil, 0, cueTag, comm.Sync))
		}
		// Load on the machine can only lower this.
		require.Less(t, busy(t)-before, blocked/4)
	})
}
