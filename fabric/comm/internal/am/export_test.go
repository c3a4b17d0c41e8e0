package am

import (
	"context"
	"errors"

	"github.com/weft-hpc/weft/fabric/comm/internal/core"
)

// ForgePost announces a post of any size to a member, and neither counts it nor sends its payload.
func ForgePost(t *core.Team, dst int, size uint64) {
	t.Worker().Lock()
	defer t.Worker().Unlock()
	t.SendControlLocked(dst, controlPost, 0, size, nil, 0)
}

// AwaitHandled waits until n posts have been handled, and returns what Quiesce would. That
// itself would never end after a forged post.
func AwaitHandled(ctx context.Context, t *core.Team, n int64) error {
	w := t.Worker()
	w.Lock()
	defer w.Unlock()
	s := stateLocked(t)
	err := w.Wait(ctx, &w.Activity, func() bool { return s.handled == n }, nil)
	return errors.Join(err, s.err)
}
