package virtualtime

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAGoroutineThatWaitsForTheCollectorIsAtWork(t *testing.T) {
	for state, want := range map[string]bool{
		"running": true, "runnable": true, "preempted": true, "GC assist wait": true, "wait for GC cycle": true,
		"sync.Mutex.Lock": false, "IO wait": false, "chan receive": false, "select": false,
	} {
		assert.Equal(t, want, goroutine{state: state}.running(), state)
	}
}
