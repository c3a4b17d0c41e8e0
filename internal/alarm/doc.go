// Package alarm calls a function when a descriptor is ready or a time is up, for
// code that polls while it is busy and sleeps otherwise. It needs Linux.
package alarm
