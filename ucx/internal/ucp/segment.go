//go:build ucx && linux && cgo

package ucp

// UCX 1.13 crashes if it unpacks the key of a System V segment that has gone with
// its owner. So a key begins by naming its segment, which a peer attaches for as
// long as UCX needs to do the same.

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/weft-hpc/weft/internal/host"
)

// segmentScope is the same in processes to which a segment's id means the same.
var segmentScope = sync.OnceValue(func() string {
	namespace, _ := os.Readlink("/proc/self/ns/ipc")
	return host.Network() + " " + namespace + " "
})

// nameSegment returns the line that begins a key. It names the System V segment at address,
// and is empty if there is none. In UCX's own key, a segment's id comes just before its address.
// /proc/self/maps has the id too, but reading that takes longer with every window.
func nameSegment(packed []byte, address uint64) []byte {
	const idSize = 4
	encoded := binary.NativeEndian.AppendUint64(nil, address)
	for at := idSize; at < len(packed); at++ {
		if !bytes.HasPrefix(packed[at:], encoded) {
			continue
		}
		id := int(int32(binary.NativeEndian.Uint32(packed[at-idSize:])))
		var status unix.SysvShmDesc
		if _, err := unix.SysvShmCtl(id, unix.IPC_STAT, &status); err == nil && int(status.Cpid) == os.Getpid() {
			return fmt.Appendln(nil, segmentScope()+strconv.Itoa(id))
		}
	}
	return []byte("\n")
}

// holdSegment keeps the segment that a key names, and returns UCX's part of the key.
func holdSegment(key []byte) (packed []byte, release func(), err error) {
	name, packed, _ := bytes.Cut(key, []byte("\n"))
	if len(packed) == 0 {
		return nil, nil, errors.New("its key is not UCX's")
	}
	release = func() {}
	number, ours := strings.CutPrefix(string(name), segmentScope())
	id, parseErr := strconv.Atoi(number)
	if ours && parseErr == nil {
		switch memory, err := unix.SysvShmAttach(id, 0, unix.SHM_RDONLY); {
		case err == nil:
			release = func() { _ = unix.SysvShmDetach(memory) } // it cannot fail for what is attached
		case errors.Is(err, unix.EINVAL), errors.Is(err, unix.EIDRM):
			return nil, nil, fmt.Errorf("its window's memory has gone: %w", err)
		}
	}
	return packed, release, nil
}
