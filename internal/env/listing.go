package env

import (
	"container/list"
	"fmt"
	"strings"
	"sync"
)

// shownEntries bounds a message, as a pipeline may have an entry for each key.
const shownEntries = 20

// A Listing is what a pipeline has to show of itself in a message, in the order that it
// was added. The zero value is empty.
type Listing struct {
	mu   sync.Mutex
	live list.List
}

// Add lists entry until remove is called.
func (l *Listing) Add(entry fmt.Stringer) (remove func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	element := l.live.PushBack(entry)
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.live.Remove(element)
	}
}

// Strings describes the first entries, and says how many more there are.
func (l *Listing) Strings() (lines []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for element := l.live.Front(); element != nil && len(lines) < shownEntries; element = element.Next() {
		lines = append(lines, fmt.Sprint(element.Value))
	}
	if more := l.live.Len() - shownEntries; more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", more))
	}
	return lines
}

// Explain adds the entries to err, one on each line. With none, it returns err.
func (l *Listing) Explain(err error) error {
	if lines := l.Strings(); len(lines) > 0 {
		return fmt.Errorf("%w\n\t%s", err, strings.Join(lines, "\n\t"))
	}
	return err
}
