package launch

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"

	"github.com/weft-hpc/weft/internal/bootstrap/pmi"
)

// usesPort reports whether the ranks dial the PMI server, instead of inheriting a socket.
func (j *job) usesPort() bool { return j.spec.Port || !inheritsSockets }

// listen opens the PMI server's port, and adds it to the ranks' environment. Other users
// of the host can connect too, so a rank has to show the job's token.
func (j *job) listen() error {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return fmt.Errorf("listening for the ranks: %w", err)
	}
	context.AfterFunc(j.ctx, func() { l.Close() })
	token := rand.Text()
	j.env = append(j.env, "PMI_PORT="+l.Addr().String(), pmi.TokenVariable+"="+token)
	j.workers.Go(func() {
		// If Accept fails, ranks that are still connecting must be refused, or they would hang.
		defer l.Close()
		for {
			conn, err := l.Accept()
			if err != nil {
				return
			}
			j.workers.Go(func() { j.admit(conn, token) })
		}
	})
	return nil
}

func (j *job) admit(conn net.Conn, token string) {
	defer conn.Close()
	defer context.AfterFunc(j.ctx, func() { conn.Close() })()
	if rank, err := j.server.Admit(conn, token); err == nil {
		j.serve(rank, conn)
	}
}
