package stamp

// A store to a line that another core is polling must first fetch that line, and the
// processor asks only once the store is the oldest. Asking a few dozen nanoseconds
// sooner hides most of a crossing. Asking much sooner gains nothing, since the reader
// takes the line back.

// A Forecast names the line that the next short message to one peer will fill. It lets
// a send ask for the line at its start, several calls above the link that knows it.
// The lock under which the fabric is called guards it. Its zero value names none.
type Forecast struct {
	peer int
	line uintptr
}

// A Forecaster is a fabric that keeps a Forecast.
type Forecaster interface {
	Forecast() *Forecast
}

// Set names a line, which may be unmapped later. Zero is none.
func (f *Forecast) Set(peer int, line uintptr) { f.peer, f.line = peer, line }

// Claim starts to take the line, if it is for this peer.
func (f *Forecast) Claim(peer int) {
	if f.line != 0 && f.peer == peer {
		Claim(f.line, 1)
	}
}
