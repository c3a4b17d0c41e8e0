package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"runtime"
	"strings"
	"text/tabwriter"

	"github.com/weft-hpc/weft/internal/backend"
	"github.com/weft-hpc/weft/internal/bootstrap"
	"github.com/weft-hpc/weft/internal/host"
	"github.com/weft-hpc/weft/internal/settings"
)

const infoHelp = `Usage: weft info

Info prints what a job here would find: the fabrics and which would be chosen,
the launcher, the network interfaces, the limit on locked memory, and every setting.
Under a launcher, rank 0 prints it. The exit status is not 0 if a setting is bad.
`

func infoCommand(args []string) int {
	if status, ok := parseNoArguments("info", infoHelp, args); !ok {
		return status
	}

	ctx, launcher := context.Background(), "none, so a program would be a job of one"
	if session, err := bootstrap.Open(ctx); err != nil {
		launcher = err.Error()
	} else {
		id := session.Identity()
		if err := session.Close(ctx); err != nil {
			return complain(1, "%v", err)
		}
		if id.Rank != 0 {
			return 0
		}
		if id.Launcher != "" {
			launcher = fmt.Sprintf("%s, with a job of %d", id.Launcher, id.Size)
		}
	}

	versionCommand(nil)
	s, settingsErr := settings.Load()
	w := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprint(w, "\nFabrics\n")
	fabricErr := writeFabrics(w, s.Fabric)
	fmt.Fprintf(w, "\nLauncher\n  %s\n\nInterfaces\n", launcher)
	if err := writeInterfaces(w); err != nil {
		fmt.Fprintf(w, "  %v\n", err)
	}
	fmt.Fprintf(w, "\nLocked memory, which an RDMA adapter needs\n  %s\n", describeLockLimit())
	fmt.Fprint(w, "\nSettings\n")
	for _, r := range settings.Rows() {
		if r.Set {
			r.Value = fmt.Sprintf("%q (default %s)", r.Value, r.Default)
		}
		fmt.Fprintf(w, "  %s\t%s\t%s\n", r.Name, r.Value, r.Help)
	}
	if err := w.Flush(); err != nil {
		return complain(1, "%v", err)
	}

	warnOfUnknownSettings()
	if err := errors.Join(settingsErr, fabricErr); err != nil {
		return complain(statusUsage, "%v", err)
	}
	return 0
}

func describeLockLimit() string {
	if limit, limited := host.LockLimit(); limited {
		return fmt.Sprintf("at most %d KiB (ulimit -l)", limit>>10)
	}
	return "no limit"
}

// writeFabrics says of each fabric why it would be chosen or not. Asked is the value of
// WEFT_FABRIC. The error says why that fabric cannot be used.
func writeFabrics(w io.Writer, asked string) error {
	chosen, chooseErr := backend.Choose(asked)
	for _, b := range backend.All() {
		var state string
		switch {
		case !b.Built():
			state = "not compiled in: build with -tags " + b.Tag
		case b.Name == "shm" && runtime.GOOS != "linux":
			state = "not on this system: it needs Linux"
		case b.Name == chosen.Name && asked != "":
			state = "chosen by WEFT_FABRIC"
		case b.Name == chosen.Name:
			state = "chosen, as the first that is compiled in"
		case asked != "":
			state = "compiled in, but WEFT_FABRIC is " + asked
		default:
			state = "compiled in: choose it with WEFT_FABRIC=" + b.Name
		}
		fmt.Fprintf(w, "  %s\t%s\n", b.Name, state)
		if b.Built() {
			text, err := b.Describe()
			if err != nil {
				text = "cannot start: " + err.Error()
			}
			for line := range strings.Lines(text) {
				fmt.Fprintf(w, "  \t%s\n", strings.TrimSpace(line))
			}
		}
	}
	return chooseErr
}

// writeInterfaces lists the network interfaces that are up.
func writeInterfaces(w io.Writer) error {
	interfaces, err := net.Interfaces()
	if err != nil {
		return err
	}
	for _, i := range interfaces {
		if i.Flags&net.FlagUp == 0 {
			continue
		}
		addresses, err := i.Addrs()
		if err != nil {
			return err
		}
		fmt.Fprintf(w, "  %s\tMTU %d\t%s\n", i.Name, i.MTU, strings.Trim(fmt.Sprint(addresses), "[]"))
	}
	return nil
}
