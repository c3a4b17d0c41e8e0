package host

import (
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
)

func TestCgroupMemoryLimits(t *testing.T) {
	const ram, swap = 1000, 100
	for name, c := range map[string]struct {
		files map[string]string
		want  uint64
	}{
		"no cgroups": {nil, ram + swap},
		"version 2, limited by an ancestor": {map[string]string{
			"proc/self/cgroup":                  "0::/job/step\n",
			"sys/fs/cgroup/job/step/memory.max": "max\n",
			"sys/fs/cgroup/job/memory.max":      "500\n",
			"sys/fs/cgroup/job/memory.swap.max": "20\n",
			"sys/fs/cgroup/other/memory.max":    "1\n",
		}, 520},
		"version 2, with the host's swap": {map[string]string{
			"proc/self/cgroup":         "0::/\n",
			"sys/fs/cgroup/memory.max": "500\n",
		}, 500 + swap},
		"version 1, in a container": {map[string]string{
			"proc/self/cgroup":                                 "5:cpu,cpuacct:/docker/a\n4:memory:/docker/a\n0::/\n",
			"sys/fs/cgroup/memory/memory.limit_in_bytes":       "500\n",
			"sys/fs/cgroup/memory/memory.memsw.limit_in_bytes": "550\n",
		}, 550},
		"version 1, unlimited": {map[string]string{
			"proc/self/cgroup":                           "4:memory:/\n",
			"sys/fs/cgroup/memory/memory.limit_in_bytes": "9223372036854771712\n",
		}, ram + swap},
	} {
		root := fstest.MapFS{}
		for file, text := range c.files {
			root[file] = &fstest.MapFile{Data: []byte(text)}
		}
		assert.Equal(t, c.want, cgroupMemoryLimits(root).allowed(ram, swap), name)
	}
}
