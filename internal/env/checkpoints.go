package env

import (
	"container/list"
	"fmt"
	"strings"
	"sync"
)

// shownCheckpoints bounds an error's text, as a pipeline may have a checkpoint per key.
const shownCheckpoints = 20

// Checkpoints lists the checkpoints of a pipeline, in the order they were added.
// The zero value is empty.
type Checkpoints struct {
	mu   sync.Mutex
	live list.List
}

// Add lists checkpoint until remove is called.
func (c *Checkpoints) Add(checkpoint fmt.Stringer) (remove func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	entry := c.live.PushBack(checkpoint)
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.live.Remove(entry)
	}
}

// Explain adds the checkpoints to err, one on each line. With none, it returns err.
func (c *Checkpoints) Explain(err error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.live.Len() == 0 {
		return err
	}
	var lines strings.Builder
	for entry, shown := c.live.Front(), 0; entry != nil && shown < shownCheckpoints; entry, shown = entry.Next(), shown+1 {
		fmt.Fprintf(&lines, "\n\t%v", entry.Value)
	}
	if more := c.live.Len() - shownCheckpoints; more > 0 {
		fmt.Fprintf(&lines, "\n\tand %d more checkpoints", more)
	}
	return fmt.Errorf("%w%s", err, lines.String())
}
