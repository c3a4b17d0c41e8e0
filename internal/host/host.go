// Package host says which machine this process is on, and how to share its
// cores. It imports only the standard library and x/sys.
package host

import (
	"os"
	"sync"
)

// ID returns a text that is the same in two processes when they can share
// memory and reach each other on loopback.
var ID = sync.OnceValue(func() string {
	name, _ := os.Hostname() // the rest still tells hosts apart where there is one
	return name + kernelID()
})

// assumedMemory stands in where the system does not say.
const assumedMemory = 1 << 40
