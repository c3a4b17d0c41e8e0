//go:build !amd64

package cacheline

const canStream = false

func stream(dst, src []byte) { copy(dst, src) }
