package stacks

// Other goroutines' stacks. Only the text of runtime.Stack says what each is doing and which
// started it, so this file reads that:
//
//	goroutine 7 [chan receive, 2 minutes]:
//	main.work(0xc000012345)
//		/src/main.go:23 +0x1d
//	created by main.main in goroutine 1
//		/src/main.go:12 +0x25

import (
	"runtime"
	"slices"
	"strconv"
	"strings"
)

// maxDump bounds the text of all stacks. The goroutines beyond it are left out.
const maxDump = 64 << 20

// An ID is a goroutine's number.
type ID uint64

// A Goroutine is one that was alive at some moment.
type Goroutine struct {
	ID, Parent ID
	State      string // such as "chan receive"
	InBubble   bool   // of package synctest
	Stack      Stack
}

// Current returns the calling goroutine, without its Parent and Stack.
func Current() Goroutine {
	var text [128]byte
	heading, _, _ := strings.Cut(string(text[:runtime.Stack(text[:], false)]), "\n")
	return parse(heading)
}

// All returns every goroutine. It stops the world meanwhile.
func All() (all []Goroutine) {
	text := make([]byte, min(2048*runtime.NumGoroutine(), maxDump))
	n := runtime.Stack(text, true)
	for n == len(text) && n < maxDump {
		text = make([]byte, min(4*n, maxDump))
		n = runtime.Stack(text, true)
	}
	for block := range strings.SplitSeq(string(text[:n]), "\n\n") {
		all = append(all, parse(block))
	}
	return all
}

func parse(block string) (g Goroutine) {
	heading, rest, _ := strings.Cut(block, "\n")
	number, state, _ := strings.Cut(strings.TrimPrefix(heading, "goroutine "), " ")
	g.ID, g.InBubble = parseID(number), strings.Contains(state, "synctest")
	_, state, _ = strings.Cut(state, "[")
	if end := strings.IndexAny(state, ",]"); end >= 0 {
		g.State = state[:end]
	}
	if g.State == "runnable" { // which is what stopping the world makes of a running one
		g.State = "running"
	}

	function := ""
	for line := range strings.SplitSeq(rest, "\n") {
		if strings.HasPrefix(line, "created by ") {
			_, number, _ = strings.Cut(line, " in goroutine ")
			g.Parent = parseID(number)
			break
		}
		place, isPlace := strings.CutPrefix(line, "\t")
		if !isPlace {
			function, _ = cutLast(line, "(")
			continue
		}
		file, after := cutLast(place, ":")
		digits, _, _ := strings.Cut(after, " ")
		if n, err := strconv.Atoi(digits); err == nil {
			g.Stack = append(g.Stack, Frame{function, file, n})
		}
	}
	return g
}

// parseID returns zero, which no goroutine has, for what is not a number.
func parseID(text string) ID {
	n, _ := strconv.ParseUint(text, 10, 64)
	return ID(n)
}

func cutLast(s, separator string) (before, after string) {
	if i := strings.LastIndex(s, separator); i >= 0 {
		return s[:i], s[i+len(separator):]
	}
	return s, ""
}

// IsProgram reports whether the goroutine runs the program's code: it does unless the library
// or the runtime started it for a purpose of its own.
func (g Goroutine) IsProgram() bool {
	for _, f := range slices.Backward(g.Stack) {
		if !f.inRuntime() {
			return !f.inLibrary() && !f.isIn("os/signal.", "runtime/") || g.Stack.InHandler()
		}
	}
	return false
}

// Describe reads like "sleep, in time.Sleep at time.go:363, from main.main at main.go:40".
// Of a call of the library it names only the function that the program has called.
func (g Goroutine) Describe() string {
	shown := g.Stack.Program()
	if called := g.Stack.entry(); called >= 0 {
		shown = append(Stack{g.Stack[called]}, g.Stack[called:].Program()...)
	}
	if len(shown) == 0 {
		return g.State
	}
	return g.State + ", in " + shown.String()
}

// entry returns the index of the frame by which the program has entered the library, or -1. A
// function that has called the program back, as comm.Main does, is no such frame.
func (s Stack) entry() int {
	for i, f := range s {
		if !f.isIn(api) || !f.inLibrary() || i+1 == len(s) || s[i+1].inLibrary() {
			continue
		}
		if isRoot := f.isIn(api+"Main", api+"Local"); isRoot && len(s[:i].Program()) > 0 {
			return -1
		}
		return i
	}
	return -1
}
