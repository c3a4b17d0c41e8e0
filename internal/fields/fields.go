// Package fields packs byte strings into one, for the addresses that ranks publish. A launcher
// copies each address to every host, so a field costs only its length, as a uvarint, and its bytes.
package fields

import (
	"encoding/binary"
	"errors"
	"fmt"
)

// Join packs fields.
func Join(fields ...[]byte) (packed []byte) {
	for _, field := range fields {
		packed = binary.AppendUvarint(packed, uint64(len(field)))
		packed = append(packed, field...)
	}
	return packed
}

// Split undoes [Join], and requires at least the given number of fields. They share packed's memory.
func Split(packed []byte, atLeast int) (fields [][]byte, err error) {
	for len(packed) > 0 {
		length, n := binary.Uvarint(packed)
		if n <= 0 || length > uint64(len(packed)-n) {
			return nil, errors.New("its last field is cut short")
		}
		end := n + int(length)
		fields = append(fields, packed[n:end:end])
		packed = packed[end:]
	}
	if len(fields) < atLeast {
		return nil, fmt.Errorf("it has %d fields, and needs %d", len(fields), atLeast)
	}
	return fields, nil
}
