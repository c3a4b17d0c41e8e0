// For a control, this stands in for internal/regcache/object.go. It takes any memory for a Go
// object that never dies, so the cache trusts an address alone.

package regcache

type object struct{}

func watchObject([]byte, func()) (object, bool) { return object{}, true }
func (object) aliveAt(uintptr) bool             { return true }
func (object) stopWatching()                    {}
