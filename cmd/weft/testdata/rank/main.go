// Rank joins its job, and then does what its first argument says. Rank 1 is the
// one that misbehaves.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/signal"
	"strconv"
	"time"

	"github.com/weft-hpc/weft/internal/bootstrap"
)

func main() {
	ctx, mode := context.Background(), os.Args[1]
	if mode == "absent" && os.Getenv("PMI_RANK") == "1" {
		return
	}
	s, err := bootstrap.Open(ctx)
	if err != nil {
		log.Fatal(err)
	}
	id := s.Identity()

	switch {
	case mode == "hello":
		fmt.Printf("%d of %d under %s: %q\n", id.Rank, id.Size, id.Launcher, os.Args[2:])
	case mode == "fates":
		meet(s, os.Args[2+id.Rank])
		return
	case mode == "signals":
		signals := make(chan os.Signal, 16)
		signal.Notify(signals)
		fmt.Println("ready", os.Getpid())
		for sig := range signals {
			if name := sig.String(); name != "urgent I/O condition" { // the runtime's own
				fmt.Println(name)
			}
		}
	case id.Rank != 1:
	case mode == "abort":
		code, _ := strconv.Atoi(os.Args[2])
		s.Abort(code)
		time.Sleep(time.Hour)
	case mode == "unclosed":
		return
	case mode == "die":
		die()
	}
	if err := s.Barrier(ctx); err != nil {
		log.Fatal(err)
	}
	if err := s.Close(ctx); err != nil {
		log.Fatal(err)
	}
}

// meet has a rank meet its own fate, whatever the others do.
func meet(s bootstrap.Session, fate string) {
	if _, _, err := bootstrap.WatcherOf(s).Watch(context.Background()); err != nil { // as Init does last
		log.Fatal(err)
	}
	switch fate {
	case "close":
		s.Close(context.Background())
	case "fail":
		s.Close(context.Background())
		os.Exit(3)
	case "die":
		die()
	case "abort":
		s.Abort(5)
	case "hang":
		time.Sleep(time.Hour)
	}
}

func die() {
	self, _ := os.FindProcess(os.Getpid())
	self.Kill()
	time.Sleep(time.Hour)
}
