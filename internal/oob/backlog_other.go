//go:build !unix

package oob

import "net"

// hasBacklog cannot tell on this system, so a shortage is waited out however long it lasts.
func hasBacklog(net.Listener) bool { return false }
