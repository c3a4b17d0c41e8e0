package launch

import (
	"crypto/rand"
	"errors"
	"net"
	"os"
	"os/exec"
	"path/filepath"

	"golang.org/x/sys/windows"
)

const (
	inheritsSockets = false
	errBrokenPipe   = windows.ERROR_NO_DATA
)

func passSocket(*exec.Cmd) (net.Conn, *os.File, error) { return nil, nil, errors.ErrUnsupported }

// No process can leave its rank's job object, so every pipe reaches its end.
func stopReading(*os.File)                     {}
func drainPipe(*os.File, []byte, func([]byte)) {}

var compareObjectHandles = windows.NewLazySystemDLL("kernelbase.dll").NewProc("CompareObjectHandles")

// sameFile uses os.SameFile for files on disk alone, since that takes all pipes
// and devices for one.
func sameFile(a, b *os.File) bool {
	if info := stat(a); info != nil && info.Mode().IsRegular() {
		return os.SameFile(info, stat(b))
	}
	same, _, _ := compareObjectHandles.Call(a.Fd(), b.Fd())
	return same != 0 || isConsole(a) && isConsole(b)
}

func isConsole(f *os.File) bool {
	var mode uint32
	return windows.GetConsoleMode(windows.Handle(f.Fd()), &mode) == nil
}

// unlinkedTempFile returns a file that disappears when it is closed.
func unlinkedTempFile() (*os.File, error) {
	name, err := windows.UTF16PtrFromString(filepath.Join(os.TempDir(), "weft-line-"+rand.Text()))
	if err != nil {
		return nil, err
	}
	h, err := windows.CreateFile(name, windows.GENERIC_READ|windows.GENERIC_WRITE, 0, nil,
		windows.CREATE_NEW, windows.FILE_FLAG_DELETE_ON_CLOSE, 0)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(h), "weft-line"), nil
}
