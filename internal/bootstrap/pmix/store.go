//go:build pmix && linux && cgo

package pmix

// A fence that collects copies all that any rank has ever put to every node, and the ranks
// must agree beforehand on whether it does. So only the fences of start-up collect. What is
// put later stays on its node until a Get asks for it.
//
// Such a Get would wait for ever for a key that was never put. So before each later fence a
// rank also puts the list of its later keys, and a Get reads that first. It would also wait
// for ever for a node whose ranks have all exited, so ranks must meet after their last Get.

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
)

// collectingFences are the one that joins the job, and the one for the fabric's addresses.
const collectingFences = 2

// A store is what a rank remembers of its puts and fences.
type store struct {
	fences    int      // that have completed
	laterKeys []string // put since the last fence that collects
}

// listKey names the list of later keys that a rank puts after this many fences. No caller's
// key has a dot.
func listKey(fences int) string { return fmt.Sprint("keys.", fences) }

// Put publishes a value under this rank and a key, at the next barrier. A key has no space.
func (c *Client) Put(ctx context.Context, key string, value []byte) error {
	value = bytes.Clone(value) // the call may outlive this one
	return c.thread.Call(ctx, func() error { return c.store.put(key, value) })
}

func (s *store) put(key string, value []byte) error {
	err := put(key, value)
	if err == nil && s.fences >= collectingFences {
		s.laterKeys = append(s.laterKeys, key)
	}
	return err
}

// Barrier waits for all ranks, and publishes what they have put.
func (c *Client) Barrier(ctx context.Context) error { return c.thread.Call(ctx, c.store.fence) }

func (s *store) fence() error {
	collect := s.fences < collectingFences
	if !collect {
		if err := put(listKey(s.fences), []byte(strings.Join(s.laterKeys, " "))); err != nil {
			return err
		}
	}
	if err := fence(collect); err != nil {
		return err
	}
	s.fences++
	return nil
}

// Get returns what a rank has published under a key, and does not wait for that to be put.
func (c *Client) Get(ctx context.Context, rank int, key string) ([]byte, error) {
	var value []byte
	err := c.thread.Call(ctx, func() (err error) {
		value, err = c.store.get(rank, key)
		return err
	})
	if err != nil {
		return nil, err
	}
	return value, nil
}

func (s *store) get(rank int, key string) ([]byte, error) {
	value, errMissing := get(rank, key, thisNode)
	if errMissing == nil || s.fences <= collectingFences {
		return value, errMissing
	}
	list, err := get(rank, listKey(s.fences-1), anyNode)
	if err != nil {
		return nil, err
	}
	if !slices.Contains(strings.Fields(string(list)), key) {
		return nil, errMissing
	}
	return get(rank, key, anyNode)
}
