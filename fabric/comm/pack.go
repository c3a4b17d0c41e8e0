package comm

import (
	"fmt"

	"github.com/weft-hpc/weft/fabric/comm/internal/datatype"
	"github.com/weft-hpc/weft/fabric/comm/internal/errs"
)

// Pack fills dst with the elements that l selects from src, in the order in which
// a send would carry them. The length of dst is l.Len(), and it may overlap src.
func Pack[T any](dst, src []T, l *Layout) error {
	var view datatype.View
	if err := selectPacked(&view, src, l, "dst", len(dst), false); err != nil {
		return fmt.Errorf("pack: %w", err)
	}
	view.PackAll(datatype.Bytes(dst))
	return nil
}

// Unpack is the reverse of [Pack]: it stores src in the elements that l selects
// from dst. As on a receive, l must not overlap itself.
func Unpack[T any](dst, src []T, l *Layout) error {
	var view datatype.View
	if err := selectPacked(&view, dst, l, "src", len(src), true); err != nil {
		return fmt.Errorf("unpack: %w", err)
	}
	view.UnpackAll(datatype.Bytes(src))
	return nil
}

// selectPacked sets view to what l selects from buf, and checks that against the packed slice,
// which is given by name and length.
func selectPacked[T any](view *datatype.View, buf []T, l *Layout, packed string, lenPacked int, storing bool) error {
	if err := datatype.Check[T](); err != nil {
		return err
	}
	if l == nil {
		return errs.Invalidf("the layout is nil")
	}
	view.Bytes = datatype.Bytes(buf)
	if err := view.Select((*datatype.Layout)(l), len(buf), datatype.Size[T](), storing); err != nil {
		return err
	}
	if lenPacked != l.Len() {
		return errs.Invalidf("len(%s) is %d, and the layout selects %d elements", packed, lenPacked, l.Len())
	}
	return nil
}
