// Package progress decides who polls a fabric, and when.
//
// A fabric moves messages only while it is polled, and only one goroutine at a time
// may call it. A [Driver] has the lock that ensures the second, and sees to the first
// in three ways:
//
//   - A goroutine that waits polls the fabric itself, because handing a message from
//     one goroutine to another costs more than moving it between processes. It spins,
//     then yields, then sleeps. If several wait, one polls and wakes the others.
//   - Between the program's calls a timer runs. Polls keep setting it back, so it
//     expires only when the program has gone off to compute.
//   - A background goroutine then takes over. It polls until nothing is left to do,
//     arms the fabric, and sleeps. An armed fabric calls [Driver.Wake] when something
//     arrives, and the background goroutine polls again.
//
// Hence the invariant: whenever the lock is free, a goroutine polls, the timer runs, or
// the fabric is armed. So a rank serves its peers whether or not its program calls the
// library again. state.go has the states and every transition between them.
//
// Two words are kept apart here. A core is the hardware's, and the kernel shares it
// among threads. A processor is one of the GOMAXPROCS that Go runs goroutines on.
package progress
