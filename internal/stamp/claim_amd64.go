package stamp

// Claim starts to take one or more cache lines away from other cores, from an address
// on. It is only a hint, and never faults.
func Claim(first uintptr, lines int)
