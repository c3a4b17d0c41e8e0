package stamp

// A store to a line that another core is polling must first fetch that line, and the
// processor asks only once the store is the oldest. Asking a few dozen nanoseconds
// sooner hides most of a crossing. Asking much sooner gains nothing, since the reader
// takes the line back.

// A Forecast names the lines that the next small message to one peer will fill. It lets
// a send ask for them at its start, several calls above the link that knows them.
// The lock under which the fabric is called guards it. Its zero value names none.
type Forecast struct {
	peer  int
	line  uintptr
	lines int
}

// A Forecaster is a fabric that keeps a Forecast.
type Forecaster interface {
	Forecast() *Forecast
}

// Set names some lines from one on, which may be unmapped later.
func (f *Forecast) Set(peer int, line uintptr, lines int) {
	f.peer, f.line, f.lines = peer, line, lines
}

// Claim starts to take the lines, if they are for this peer.
func (f *Forecast) Claim(peer int) {
	if f.line != 0 && f.peer == peer {
		Claim(f.line, f.lines)
	}
}
