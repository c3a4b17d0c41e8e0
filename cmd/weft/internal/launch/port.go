package launch

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"

	"github.com/weft-hpc/weft/internal/bootstrap/pmi"
)

// A port is where ranks that inherit no socket reach the PMI server. Other users
// of the host can connect too, so a rank has to show the job's token.
type port struct{ addr, token string }

func (p *port) environ(rank int) []string {
	return []string{"PMI_PORT=" + p.addr, fmt.Sprint("PMI_ID=", rank), pmi.TokenVariable + "=" + p.token}
}

func (j *job) listen() error {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return fmt.Errorf("listening for the ranks: %w", err)
	}
	context.AfterFunc(j.ctx, func() { l.Close() })
	j.port = &port{addr: l.Addr().String(), token: rand.Text()}
	j.workers.Go(func() {
		// If Accept fails, ranks that are still connecting must be refused, or they would hang.
		defer l.Close()
		for {
			conn, err := l.Accept()
			if err != nil {
				return
			}
			j.workers.Go(func() { j.admit(conn) })
		}
	})
	return nil
}

func (j *job) admit(conn net.Conn) {
	defer conn.Close()
	defer context.AfterFunc(j.ctx, func() { conn.Close() })()
	if rank, err := j.server.Admit(conn, j.port.token); err == nil {
		j.serve(rank, conn)
	}
}
