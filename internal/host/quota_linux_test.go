package host

import (
	"math"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
)

func TestCgroupQuota(t *testing.T) {
	for name, c := range map[string]struct {
		files map[string]string
		want  float64
	}{
		"no cgroups": {nil, math.Inf(1)},
		"version 2, limited by an ancestor": {map[string]string{
			"proc/self/cgroup":               "0::/pod/rank\n",
			"sys/fs/cgroup/pod/rank/cpu.max": "max 100000\n",
			"sys/fs/cgroup/pod/cpu.max":      "250000 100000\n",
			"sys/fs/cgroup/cpu.max":          "400000 50000\n",
		}, 2.5},
		"version 1, in a container": {map[string]string{
			"proc/self/cgroup":                    "6:cpuset:/\n5:cpu,cpuacct:/docker/a\n0::/\n",
			"sys/fs/cgroup/cpu/cpu.cfs_quota_us":  "200000\n",
			"sys/fs/cgroup/cpu/cpu.cfs_period_us": "100000\n",
		}, 2},
		"version 1, unlimited": {map[string]string{
			"proc/self/cgroup":                    "1:cpu:/\n",
			"sys/fs/cgroup/cpu/cpu.cfs_quota_us":  "-1\n",
			"sys/fs/cgroup/cpu/cpu.cfs_period_us": "100000\n",
		}, math.Inf(1)},
	} {
		root := fstest.MapFS{}
		for file, text := range c.files {
			root[file] = &fstest.MapFile{Data: []byte(text)}
		}
		assert.Equal(t, c.want, cgroupQuota(root), name)
	}
}
