package comm

import (
	"context"

	"github.com/weft-hpc/weft/fabric/comm/internal/core"
	"github.com/weft-hpc/weft/fabric/comm/internal/datatype"
)

// SendValue sends any value that [encoding/gob] can encode, for [RecvValue].
// Any other gives [ErrType]. Only a struct's exported fields travel. The caller
// may change v once the call has returned, with whatever error.
func SendValue[V any](ctx context.Context, t *Team, v V, dst, tag int) error {
	data, err := datatype.Encode(&v)
	if err != nil {
		return t.core().Call(core.VerbSend, dst, tag).Wrap(err)
	}
	return Send(ctx, t, data, dst, tag)
}

// RecvValue receives what [SendValue] sent. A message that does not decode as a
// V is consumed, and gives [ErrType]. From [ProcNull] the value is zero.
func RecvValue[V any](ctx context.Context, t *Team, src, tag int) (V, Status, error) {
	var v V
	data, status, err := RecvNew[byte](ctx, t, src, tag)
	if err != nil || src == ProcNull {
		return v, status, err
	}
	v, err = datatype.Decode[V](data)
	return v, status, t.core().Call(core.VerbRecv, status.Source, status.Tag).Wrap(err)
}
