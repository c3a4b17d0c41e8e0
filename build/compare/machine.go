package main

import (
	"fmt"
	"os"
	"regexp"
	"runtime"
	"strings"

	"github.com/weft-hpc/weft/internal/settings"
)

// machine describes the hardware and software, and any setting of Weft's that
// is not the default.
func machine() string {
	cpu := runtime.GOARCH
	info, _ := os.ReadFile("/proc/cpuinfo") // what is missing goes unsaid
	if m := regexp.MustCompile(`(?m)^model name\s*: (.+)`).FindSubmatch(info); m != nil {
		cpu = string(m[1])
	}
	if strings.Contains(string(info), " hypervisor") {
		cpu += " (virtual)"
	}
	kernel, _ := os.ReadFile("/proc/sys/kernel/osrelease")
	parts := []string{
		fmt.Sprintf("%d cores of %s", runtime.NumCPU(), cpu),
		strings.TrimSpace(runtime.GOOS + " " + string(kernel)),
		runtime.Version(),
	}
	for _, s := range settings.Rows() {
		if s.Set {
			parts = append(parts, s.Name+"="+s.Value)
		}
	}
	return strings.Join(parts, ", ") + "."
}
