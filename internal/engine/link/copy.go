package link

// CopyShort is copy, to a dst that is no shorter. Many messages are one number, for which the call
// and the saving of registers around it would cost ten times as much as the move.
func CopyShort(dst, src []byte) {
	if len(src) == 8 {
		*(*[8]byte)(dst) = [8]byte(src)
	} else {
		copy(dst, src)
	}
}
