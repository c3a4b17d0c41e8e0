package cacheline

// On AMD's Zen 3 and 4, REP MOVSB runs at a twentieth of its speed if the destination lies up to
// maxStallingSkew bytes further into its page than the source does. See glibc's bug 30994.
// A process_vm_readv, which has other work too, then takes five times as long.
const (
	stallingFamily  = 0x19
	maxStallingSkew = 31
	pageSize        = 4 << 10
)

var stringCopyStalls = family() == stallingFamily

// family returns the processor's, which for a recent one is the sum of two fields of its signature.
func family() uint32 { return signature()>>8&0xf + signature()>>20&0xff }

func signature() uint32

// StallingSkew returns how much further into its page the address dst lies than src, if that would
// stall the kernel's copy between them, which is a REP MOVSB. Otherwise it returns 0.
func StallingSkew(dst, src uint64) int {
	if skew := (dst - src) % pageSize; stringCopyStalls && skew <= maxStallingSkew {
		return int(skew)
	}
	return 0
}
