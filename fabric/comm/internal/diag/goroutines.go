package diag

// Where a rank is when it is not waiting in Weft.

import (
	"fmt"
	"sync"
	"time"

	"github.com/weft-hpc/weft/internal/report/stacks"
	"github.com/weft-hpc/weft/internal/report/waits"
)

const (
	// maxStacks is how many different stacks a report shows of one rank.
	maxStacks = 3
	// The ranks of Local all want a snapshot at once, and taking one stops them all. So one
	// serves for snapshotLife, and for snapshotRest times as long as it took.
	snapshotLife = 250 * time.Millisecond
	snapshotRest = 4
)

// A goroutineCache holds a snapshot of the program's goroutines. It is safe for concurrent use.
type goroutineCache struct {
	mu       sync.Mutex // guards the rest
	expires  time.Time
	program  []stacks.Goroutine
	byID     map[stacks.ID]stacks.Goroutine
	children map[stacks.ID][]stacks.ID
}

// describe lists a rank's goroutines, the one that runs its body first. Where ranks share the
// process, a rank's others are the descendants of that one.
func (c *goroutineCache) describe(body stacks.ID, shared bool) (list waits.List) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.refreshLocked()

	var texts []string
	counts := map[string]int{}
	add := func(g stacks.Goroutine) {
		text := g.Describe()
		if counts[text] == 0 {
			texts = append(texts, text)
		}
		counts[text]++
	}
	if g, alive := c.byID[body]; alive {
		add(g)
	}
	for _, g := range c.othersLocked(body, shared) {
		add(g)
	}
	for i, text := range texts {
		switch n := counts[text]; {
		case i >= maxStacks:
			list.More += n
		case n > 1:
			list.Items = append(list.Items, fmt.Sprintf("%s (%d goroutines)", text, n))
		default:
			list.Items = append(list.Items, text)
		}
	}
	return list
}

func (c *goroutineCache) othersLocked(body stacks.ID, shared bool) (others []stacks.Goroutine) {
	if !shared {
		for _, g := range c.program {
			if g.ID != body {
				others = append(others, g)
			}
		}
		return others
	}
	for queue := []stacks.ID{body}; len(queue) > 0; queue = queue[1:] {
		for _, id := range c.children[queue[0]] {
			queue, others = append(queue, id), append(others, c.byID[id])
		}
	}
	return others
}

func (c *goroutineCache) refreshLocked() {
	began := time.Now()
	if began.Before(c.expires) {
		return
	}
	c.program, c.byID, c.children = nil, map[stacks.ID]stacks.Goroutine{}, map[stacks.ID][]stacks.ID{}
	for _, g := range stacks.All() {
		c.byID[g.ID] = g
		if g.IsProgram() {
			c.program, c.children[g.Parent] = append(c.program, g), append(c.children[g.Parent], g.ID)
		}
	}
	c.expires = time.Now().Add(snapshotLife + snapshotRest*time.Since(began))
}
