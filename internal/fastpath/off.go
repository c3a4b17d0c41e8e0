//go:build generalpath

package fastpath

// On is false under the build tag generalpath.
const On = false
