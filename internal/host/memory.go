package host

// assumedMemory stands in where the system does not say.
const assumedMemory = 1 << 40
