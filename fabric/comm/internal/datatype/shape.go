package datatype

import (
	"fmt"
	"hash/crc32"
	"reflect"
	"strings"
	"sync"
)

// shapes holds the results of Shape, by type.
var shapes sync.Map

// Shape returns a hash of the numbers that an element type is made of. It leaves out names, so
// int and int64 have one shape, as do two structs that differ only in what they call their fields.
// It also leaves out whether a lone integer has a sign.
func Shape(t reflect.Type) uint32 {
	shape, known := shapes.Load(t)
	if !known {
		shape = crc32.ChecksumIEEE([]byte(strings.TrimPrefix(spellShape(t), "u")))
		shapes.Store(t, shape)
	}
	return shape.(uint32)
}

func spellShape(t reflect.Type) string {
	switch t.Kind() {
	case reflect.Array:
		return fmt.Sprintf("[%d]%s", t.Len(), spellShape(t.Elem()))
	case reflect.Struct:
		fields := make([]string, t.NumField())
		for i := range fields {
			fields[i] = spellShape(t.Field(i).Type)
		}
		return fmt.Sprint(fields)
	case reflect.Int:
		return fmt.Sprint("int", t.Bits())
	case reflect.Uint, reflect.Uintptr:
		return fmt.Sprint("uint", t.Bits())
	}
	return t.Kind().String()
}
