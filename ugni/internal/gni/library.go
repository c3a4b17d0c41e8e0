//go:build ugni && linux && cgo

package gni

// #cgo CFLAGS: -std=gnu99
// #cgo pkg-config: cray-ugni
// #include "binding.h"
import "C"

import (
	"errors"
	"fmt"
	"unsafe"

	"github.com/weft-hpc/weft/internal/linked"
)

// A status is a return code other than success.
type status C.gni_return_t

func (s status) Error() string {
	if text := C.weft_gni_strerror(C.gni_return_t(s)); text != nil {
		return C.GoString(text)
	}
	return fmt.Sprintf("uGNI code %d", uint32(s))
}

// check returns the outcome of the named call as an error.
func check(call string, rc C.gni_return_t) error {
	if rc == C.GNI_RC_SUCCESS {
		return nil
	}
	return fmt.Errorf("%s: %w", call, status(rc))
}

// OutOfResources reports whether a call failed for lack of something that may be there
// later.
func OutOfResources(err error) bool {
	var s status
	return errors.As(err, &s) && outOfResources(C.gni_return_t(s))
}

func outOfResources(rc C.gni_return_t) bool {
	return rc == C.GNI_RC_ERROR_RESOURCE || rc == C.GNI_RC_ERROR_NOMEM
}

// shortageTries allows for the node's other processes, whose resources come and go.
const shortageTries = 8

// retry repeats a call for as long as it is out of resources, up to shortageTries times.
func retry(call func() error) error {
	err := call()
	for try := 1; try < shortageTries && OutOfResources(err); try++ {
		err = call()
	}
	return err
}

// A Device is a generation of network interface.
type Device uint8

// The devices.
const (
	Gemini Device = iota // of the Cray XE and XK
	Aries                // of the Cray XC
)

func (d Device) String() string { return [...]string{"Gemini", "Aries"}[d] }

func findDevice() (Device, error) {
	var kind C.gni_nic_device_t
	if err := check("GNI_GetDeviceType", C.GNI_GetDeviceType(&kind)); err != nil {
		return 0, fmt.Errorf("this node has no Gemini or Aries device: %w", err)
	}
	switch kind {
	case C.GNI_DEVICE_GEMINI:
		return Gemini, nil
	case C.GNI_DEVICE_ARIES:
		return Aries, nil
	}
	return 0, fmt.Errorf("this node's device is of type %d, which is neither Gemini nor Aries", kind)
}

func init() { linked.Libraries["ugni"] = Describe }

// Describe returns the library's version and the node's device.
func Describe() (string, error) {
	var v C.uint32_t
	if err := check("GNI_GetVersion", C.GNI_GetVersion(&v)); err != nil {
		return "", err
	}
	device, err := findDevice()
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("uGNI %d.%d.%d, on %v", v>>24, v>>16&0xFF, v&0xFFFF, device), nil
}

// getenv also sees what C has set since the program started, as Cray's PMI
// library does with the credentials.
func getenv(name string) string {
	text := append([]byte(name), 0)
	return C.GoString(C.getenv(chars(text)))
}

func chars(b []byte) *C.char {
	return (*C.char)(unsafe.Pointer(&b[0]))
}
