package cacheline

// PrefetchForWrite starts to take ownership of one or more cache lines, from the address
// first on. It is only a hint to the processor, and never faults.
func PrefetchForWrite(first uintptr, lines int)

// Prefetch is PrefetchForWrite for lines that are to be read.
func Prefetch(first uintptr, lines int)
