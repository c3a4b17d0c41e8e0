// Package stacks finds the program's own frames on the stacks of goroutines.
package stacks

import (
	"fmt"
	"path"
	"runtime"
	"slices"
	"strings"
)

const (
	module = "github.com/weft-hpc/weft/"
	api    = module + "fabric/comm."
)

// A Frame is a call that is under way.
type Frame struct {
	Function string // with its package's path
	File     string
	Line     int
}

// Site reads like "halo.go:23".
func (f Frame) Site() string { return fmt.Sprintf("%s:%d", path.Base(f.File), f.Line) }

// String reads like "solver.exchange at halo.go:23".
func (f Frame) String() string { return path.Base(f.Function) + " at " + f.Site() }

func (f Frame) isIn(prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(f.Function, prefix) })
}

// inLibrary leaves out tests, which call the library as a program does.
func (f Frame) inLibrary() bool {
	return f.isIn(api, module+"fabric/comm/internal/", module+"internal/", module+"fallback", module+"ucx", module+"ofi", module+"ugni", module+"mxm") &&
		!strings.HasSuffix(f.File, "_test.go")
}

// inRuntime includes the functions through which the library starts goroutines.
func (f Frame) inRuntime() bool {
	return f.isIn("runtime.", "internal/", "sync.(*WaitGroup).Go", "context.(*afterFuncCtx)", "time.goFunc")
}

// A Stack is a goroutine's frames, innermost first.
type Stack []Frame

// Callers returns the stack of the calling goroutine.
func Callers() (s Stack) {
	var callers [128]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(2, callers[:])])
	for more := true; more; {
		var f runtime.Frame
		f, more = frames.Next()
		s = append(s, Frame{f.Function, f.File, f.Line})
	}
	return s
}

// Program returns the frames that are not the library's or the runtime's.
func (s Stack) Program() Stack {
	return slices.DeleteFunc(slices.Clone(s), func(f Frame) bool { return f.inLibrary() || f.inRuntime() })
}

// InHandler reports whether the goroutine is running the handler of a post.
func (s Stack) InHandler() bool {
	return slices.ContainsFunc(s, func(f Frame) bool { return f.isIn(module + "fabric/comm/internal/am.(*teamState).handle") })
}

// maxShown is how many frames String names.
const maxShown = 6

// String reads like "solver.exchange at halo.go:23, from main.main at main.go:40".
func (s Stack) String() string {
	var names []string
	for _, f := range s[:min(len(s), maxShown)] {
		names = append(names, f.String())
	}
	if len(s) > maxShown {
		names = append(names, fmt.Sprint(len(s)-maxShown, " more"))
	}
	return strings.Join(names, ", from ")
}
