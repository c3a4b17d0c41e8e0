package proctest

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

const weftVariable = "WEFTTEST_WEFT"

// The go command, the environment and the directory are noted before a test can change
// them. An external cache would not keep the executable, so Go is told to use none.
var (
	goTool      = exec.Command("go", "tool", "-n", "weft")
	startEnv    = append(os.Environ(), "GOCACHEPROG=")
	startDir, _ = os.Getwd() // an empty name also means the current directory
)

// buildWeft returns a line with the path of the weft command. The module lists the command as a tool,
// so Go builds it into its own cache, and links it again only after a change.
var buildWeft = sync.OnceValues(func() ([]byte, error) {
	goTool.Env, goTool.Dir, goTool.Stderr = startEnv, startDir, os.Stderr
	return goTool.Output()
})

// Weft returns the path of the weft command: WEFTTEST_WEFT if that is set, and
// otherwise one built from this module.
func Weft(t testing.TB) string {
	t.Helper()
	if path := os.Getenv(weftVariable); path != "" {
		return path
	}
	path, err := buildWeft()
	if err != nil {
		t.Fatalf("%v: %v; without Go or the source, set %s to the path of a weft command", goTool, err, weftVariable)
	}
	return strings.TrimSpace(string(path))
}

// runLauncher runs a command line of "weft run" to its end. If the job is still
// running after timeout, it is hung, and its ranks are made to print their goroutines.
func runLauncher(argv, env []string, timeout time.Duration) (r Result, hung bool, err error) {
	// Linux sends the parent-death signal when the thread that started the child ends.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()

	var (
		cmd            *exec.Cmd
		stdout, stderr strings.Builder
	)
	for {
		cmd = exec.Command(argv[0], argv[1:]...)
		cmd.Env, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = env, &stdout, &stderr, dieWithParent()
		err = cmd.Start()
		// Another package's test may be writing the same executable to Go's cache.
		if !errors.Is(err, syscall.ETXTBSY) {
			break
		}
		time.Sleep(10 * time.Millisecond)
	}
	if err != nil {
		return r, false, err
	}

	dump := time.AfterFunc(timeout, func() { abortRanks(cmd.Process.Pid) })
	// The launcher's own -timeout comes first, unless the launcher is what hangs.
	kill := time.AfterFunc(timeout+3*dumpTime, func() { _ = cmd.Process.Kill() })
	defer kill.Stop()
	if err := cmd.Wait(); cmd.ProcessState == nil {
		return r, false, err
	}
	return Result{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}, !dump.Stop(), nil
}

// abortRanks sends SIGABRT to the ranks of a launcher, which does not forward that
// signal. Go then prints every goroutine, even if its scheduler is stuck. Where there
// is no ps, the launcher's report of what the ranks wait for has to do.
func abortRanks(launcher int) {
	table, _ := exec.Command("ps", "-A", "-ww", "-o", "ppid=", "-o", "pid=", "-o", "args=").Output()
	for line := range strings.Lines(string(table)) {
		var parent, pid int
		_, err := fmt.Sscan(line, &parent, &pid)
		if err != nil || parent != launcher || !strings.Contains(line, runFlag) {
			continue
		}
		if rank, err := os.FindProcess(pid); err == nil {
			_ = rank.Signal(syscall.SIGABRT) // it may have exited meanwhile
			_ = rank.Release()
		}
	}
}
