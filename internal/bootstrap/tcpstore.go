package bootstrap

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/weft-hpc/weft/internal/bootstrap/tcpstore"
	"github.com/weft-hpc/weft/internal/host"
	"github.com/weft-hpc/weft/internal/settings"
)

// maxSecretFile is the most bytes that WEFT_SECRET_FILE may hold.
const maxSecretFile = 64 << 10

// wantsTCPStore reports whether the user has set any of the TCP store's variables.
func wantsTCPStore() bool { return isSet("WEFT_ADDR") || isSet("WEFT_RANK") || isSet("WEFT_SIZE") }

// chooseTCPStore returns the opener that the settings describe, or nil for a
// job of one.
func chooseTCPStore() (opener, error) {
	set, err := settings.Load()
	if err != nil {
		return nil, err
	}
	rank, size, err := rankAndSize(set)
	switch {
	case err != nil || size == 1:
		return nil, err
	case set.Addr == "":
		return nil, fmt.Errorf("this is rank %d of %d, but WEFT_ADDR is not set; set it to rank 0's host and a free port", rank, size)
	}
	return func(ctx context.Context) (Session, error) {
		s, err := openTCPStore(ctx, set, rank, size)
		if err != nil {
			joined.Store(false) // nothing has been used up, so the program may try again
			return nil, fmt.Errorf("joining the job at %s as rank %d of %d: %w", set.Addr, rank, size, err)
		}
		return s, nil
	}, nil
}

// rankAndSize returns WEFT_RANK and WEFT_SIZE, and takes from a launcher whichever is not set.
func rankAndSize(set settings.Settings) (rank, size int, err error) {
	rank, size = set.Rank, set.Size
	for _, l := range launchers {
		if !l.started() || !isSet(l.rank) {
			continue
		}
		var rankErr, sizeErr error
		if rank < 0 {
			rank, rankErr = number(l.rank)
		}
		if size == 0 && isSet(l.size) {
			size, sizeErr = number(l.size)
		}
		if err := errors.Join(rankErr, sizeErr); err != nil {
			return 0, 0, err
		}
		break
	}
	switch {
	case rank < 0 && (size == 1 || size == 0 && isSet("SLURM_JOB_ID")):
		return 0, 1, nil // as in a batch script that has set WEFT_ADDR for its srun
	case rank < 0:
		err = errors.New("WEFT_ADDR or WEFT_SIZE is set, but no launcher gives this process a rank; set WEFT_RANK")
	case size == 0:
		err = fmt.Errorf("this is rank %d, but no launcher gives the number of ranks; set WEFT_SIZE", rank)
	case rank >= size || size > maxSize:
		err = fmt.Errorf("rank %d of %d: want WEFT_RANK to count from 0, below a WEFT_SIZE of at most %d", rank, size, maxSize)
	}
	return rank, size, err
}

func openTCPStore(ctx context.Context, set settings.Settings, rank, size int) (Session, error) {
	secret, err := userSecret(set)
	if err != nil {
		return nil, err
	}
	client, err := tcpstore.Join(ctx, storeConfig(set, rank, size, secret))
	if err != nil {
		return nil, err
	}
	id := Identity{Launcher: NoLauncher, Rank: rank, Size: size, LocalSize: client.LocalSize, Secret: client.Secret}
	// Unlike a launcher, rank 0 has counted this host's ranks by host.ID.
	oneHost := func(context.Context) (bool, error) { return id.LocalSize == size, nil }
	return &storeSession{store: client, id: id, oneHost: oneHost}, nil
}

func storeConfig(set settings.Settings, rank, size int, secret []byte) tcpstore.Config {
	return tcpstore.Config{
		Addr: set.Addr, Rank: rank, Size: size, Secret: secret, Encrypt: set.Encrypt, Host: host.ID(),
		Timeout: set.StartTimeout, PeerTimeout: set.PeerTimeout, KeepGoing: set.KeepGoing,
		Ended: func(status int, cause error) { exitRank(rank, status, cause) },
	}
}

// userSecret returns the secret without the space around it, so that a file and
// a variable that look alike agree.
func userSecret(set settings.Settings) ([]byte, error) {
	switch {
	case set.Secret != "" && set.SecretFile != "":
		return nil, errors.New("both WEFT_SECRET and WEFT_SECRET_FILE are set; unset one")
	case set.Secret != "":
		return []byte(set.Secret), nil
	case set.SecretFile == "":
		return nil, errors.New(`set WEFT_SECRET or WEFT_SECRET_FILE, to give every rank the same random text, as from "openssl rand -hex 32"`)
	}
	f, err := os.Open(set.SecretFile)
	if err != nil {
		return nil, fmt.Errorf("WEFT_SECRET_FILE: %w", err)
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(f, maxSecretFile+1))
	secret := bytes.TrimSpace(text)
	switch {
	case err != nil:
		return nil, fmt.Errorf("WEFT_SECRET_FILE: %w", err)
	case len(text) > maxSecretFile:
		return nil, fmt.Errorf("WEFT_SECRET_FILE=%q: the file has more than %d bytes", set.SecretFile, maxSecretFile)
	case len(secret) == 0:
		return nil, fmt.Errorf("WEFT_SECRET_FILE=%q: the file is empty", set.SecretFile)
	}
	return secret, nil
}
