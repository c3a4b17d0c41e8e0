package cacheline

// Pause goes between two looks at a flag, and takes some tens of nanoseconds. A reader that looks
// any faster keeps taking the flag's line back from the writer.
func Pause()
