package network

import (
	"context"
	"net"
)

// Negotiate calls exchange, which carries out the opening messages of a new connection.
// The end of ctx interrupts it, and the error is then that of ctx. After any error, c is
// closed; after a success, ctx has no further effect on c.
func Negotiate(ctx context.Context, c net.Conn, exchange func() error) error {
	stop := context.AfterFunc(ctx, func() { c.Close() })
	err := exchange()
	if !stop() {
		err = ctx.Err()
	}
	if err != nil {
		c.Close()
	}
	return err
}
