package host

import (
	"io/fs"
	"path"
	"slices"
	"strings"
)

// cgroups returns the directories of this process's cgroups, and of their ancestors, that
// may hold a controller's files. It looks in both versions, whose files have different
// names. A container sees its own cgroup as the root, and perhaps none below.
func cgroups(root fs.FS, controller string) (dirs []string) {
	list, _ := fs.ReadFile(root, "proc/self/cgroup") // without it no limit is known
	for line := range strings.Lines(string(list)) {
		// As in "4:cpu,cpuacct:/slurm/job_7", or in version 2, "0::/slurm/job_7".
		f := strings.SplitN(strings.TrimSpace(line), ":", 3)
		mount := "sys/fs/cgroup"
		switch {
		case len(f) < 3:
			continue
		case slices.Contains(strings.Split(f[1], ","), controller):
			mount = path.Join(mount, controller)
		case f[1] != "":
			continue
		}
		for dir := path.Join("/", f[2]); dir != "/"; dir = path.Dir(dir) {
			dirs = append(dirs, path.Join(mount, dir))
		}
		dirs = append(dirs, mount)
	}
	return dirs
}

// cgroupFile returns the text of a cgroup's file, which is empty if that is missing.
func cgroupFile(root fs.FS, dir, name string) string {
	text, _ := fs.ReadFile(root, path.Join(dir, name))
	return strings.TrimSpace(string(text))
}
