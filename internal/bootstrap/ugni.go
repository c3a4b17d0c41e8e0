//go:build ugni && linux && cgo

package bootstrap

func init() { hasUGNI = true }
