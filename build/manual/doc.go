// Package manual tests the manual: that its programs print what it shows, that
// its links lead somewhere, and that its table of settings is current.
package manual
