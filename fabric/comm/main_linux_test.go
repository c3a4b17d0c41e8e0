package comm_test

import (
	"fmt"
	"os"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/weft-hpc/weft/fabric/comm"
	"github.com/weft-hpc/weft/internal/proctest"
)

func TestKilledJobLeavesNothing(t *testing.T) {
	eachFabric(t, processFabrics(), func(t *testing.T, fabric string) {
		if proctest.IsRank() {
			ctx, world := t.Context(), joinJob(t, fabric).World()
			exchangeEverySize(t, ctx, world)
			printHoldings(t)
			require.NoError(t, comm.Barrier(ctx, world))
			if world.Rank() == 1 {
				require.NoError(t, unix.Kill(os.Getpid(), unix.SIGKILL))
			}
			t.Fatal(waitForever(ctx, world))
		}
		temporary := t.TempDir()
		r := proctest.Try(t, 2, proctest.Options{Env: []string{"TMPDIR=" + temporary}})
		require.Equal(t, 128+int(unix.SIGKILL), r.Status, r)
		holdings := regexp.MustCompile(`holds (.*)`).FindAllStringSubmatch(r.Stdout, -1)
		require.GreaterOrEqual(t, len(holdings), 2)
		for _, match := range holdings {
			_, err := os.Stat(match[1])
			require.ErrorIs(t, err, os.ErrNotExist, match[1])
		}
		left, err := os.ReadDir(temporary)
		require.NoError(t, err)
		require.Empty(t, left)
	})
}

// printHoldings names this process, and the files that it shares as memory.
func printHoldings(t *testing.T) {
	fmt.Printf("holds /proc/%d\n", os.Getpid())
	maps, err := os.ReadFile("/proc/self/maps")
	require.NoError(t, err)
	for _, match := range regexp.MustCompile(`(?m) rw-s .*?(/.*)$`).FindAllStringSubmatch(string(maps), -1) {
		if info, err := os.Stat(match[1]); err != nil || info.Mode().IsRegular() {
			fmt.Println("holds", match[1])
		}
	}
}
