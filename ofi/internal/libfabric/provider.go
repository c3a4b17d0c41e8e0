//go:build ofi && linux && cgo

package libfabric

// #include "binding.h"
import "C"

import (
	"errors"
	"fmt"
	"os"
	"slices"
)

// findProvider asks the library what it offers, and returns a copy of the best for this rank.
func findProvider(cfg Config) (*C.struct_fi_info, choice, error) {
	var infos []*C.struct_fi_info
	var offers []offer
	// A provider is listed with atomics only if they are asked for, and then only if it has them.
	for _, atomics := range []C.bool{true, false} {
		var list *C.struct_fi_info
		err := check("fi_getinfo", C.weft_ofi_getinfo(atomics, &list)) //nolint:gocritic // a false alarm about cgo's generated code
		if errors.Is(err, Errno(C.FI_ENODATA)) {
			continue
		}
		if err != nil {
			return nil, choice{}, err
		}
		defer C.fi_freeinfo(list)
		for info := list; info != nil; info = info.next {
			infos, offers = append(infos, info), append(offers, offerOf(info))
		}
		if slices.ContainsFunc(offers, offer.hasAdapter) {
			break
		}
	}
	c, err := choose(offers, thisRank(cfg, os.Getenv("FI_PROVIDER")))
	if err != nil {
		return nil, c, err
	}
	info := C.fi_dupinfo(infos[c.index])
	if info == nil {
		return nil, c, check("fi_dupinfo", -C.FI_ENOMEM)
	}
	return info, c, nil
}

func offerOf(info *C.struct_fi_info) offer {
	o := offer{
		provider: C.GoString(info.fabric_attr.prov_name),
		fabric:   C.GoString(info.fabric_attr.name),
		domain:   C.GoString(info.domain_attr.name),
		atomics:  info.caps&C.FI_ATOMIC != 0,
		ipv4:     info.addr_format == C.FI_SOCKADDR_IN,
		device:   "class/infiniband/" + C.GoString(info.domain_attr.name) + "/device", // verbs gives no PCI address
	}
	if pci := C.weft_ofi_pci(info); pci != nil {
		o.device = fmt.Sprintf("bus/pci/devices/%04x:%02x:%02x.%x", pci.domain_id, pci.bus_id, pci.device_id, pci.function_id)
	}
	return o
}
