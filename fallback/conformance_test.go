package fallback_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric/fabrictest"
	"github.com/weft-hpc/weft/fallback"
	"github.com/weft-hpc/weft/internal/bootstrap"
	"github.com/weft-hpc/weft/internal/engine/shm"
	"github.com/weft-hpc/weft/internal/proctest"
)

// A variant is a fabric, the settings that it runs with, and the job sizes.
type variant struct {
	fabric    string
	setting   string // or empty
	value     string
	inProcess []int
	processes int // zero if it cannot span processes
}

var variants = []variant{
	{fabric: "loopback", inProcess: []int{1, 2, 3, 5}},
	{fabric: "shm", inProcess: []int{1, 2, 3, 5}, processes: 3},
	{fabric: "tcp", inProcess: []int{1, 2, 3, 5}, processes: 3},
	{fabric: "fallback", inProcess: []int{1, 2, 3, 5}, processes: 2},
	{fabric: "shm", setting: "WEFT_CROSS_COPY", value: "off", inProcess: []int{2}, processes: 2},
	{fabric: "shm", setting: "WEFT_CACHE_HINTS", value: "off", inProcess: []int{2}},
	{fabric: "loopback", setting: "WEFT_UNMATCHED_LIMIT", value: "0", inProcess: []int{2}},
	{fabric: "shm", setting: "WEFT_UNMATCHED_LIMIT", value: "4KiB", inProcess: []int{3}, processes: 2},
	{fabric: "tcp", setting: "WEFT_UNMATCHED_LIMIT", value: "4KiB", inProcess: []int{2}, processes: 2},
	{fabric: "tcp", setting: "WEFT_ENCRYPT", value: "on", inProcess: []int{2}, processes: 3},
}

func (v variant) String() string {
	if v.setting == "" {
		return v.fabric
	}
	return fmt.Sprintf("%s,%s=%s", v.fabric, v.setting, v.value)
}

func (v variant) apply(t *testing.T) {
	if v.fabric == "shm" && !shm.Supported {
		t.Skip("this system has no shm link")
	}
	if v.setting != "" {
		t.Setenv(v.setting, v.value)
	}
}

func TestConformanceInProcess(t *testing.T) {
	for _, v := range variants {
		sizes := v.inProcess
		if raceEnabled {
			sizes = []int{2} // the detector makes each rank ten times as costly
		}
		for _, n := range sizes {
			t.Run(fmt.Sprintf("%v/%d", v, n), func(t *testing.T) {
				v.apply(t)
				check := watchForLeaks(t)
				require.NoError(t, fabrictest.RunLocal(t.Context(), fallback.Open, v.fabric, n))
				check()
			})
		}
	}
}

func TestConformanceAcrossProcesses(t *testing.T) {
	for _, v := range variants {
		if v.processes == 0 {
			continue
		}
		t.Run(v.String(), func(t *testing.T) {
			v.apply(t)
			if !proctest.IsRank() {
				proctest.Run(t, v.processes)
				return
			}
			session, err := bootstrap.Open(t.Context())
			require.NoError(t, err)
			require.Equal(t, v.processes, session.Identity().Size)
			check := watchForLeaks(t)
			require.NoError(t, fabrictest.Run(t.Context(), fallback.Open, config(session, v.fabric), nil))
			check()
			require.NoError(t, session.Close(t.Context()))
		})
	}
}
