// Package linked records which vendor libraries this program was built with. A back end's
// cgo binding is internal to that back end, so this is how the rest of Weft learns of it.
package linked

// Libraries holds, by build tag, a function that reports a library's version and devices.
// Each binding adds itself from init.
var Libraries = map[string]func() (string, error){}
