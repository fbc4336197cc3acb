package env

import (
	"runtime"
	"sync"

	"github.com/sluice/sluice/internal/queue"
)

// Limits are the size of a pool.
type Limits struct {
	Workers  int
	PerCore  bool // Workers is multiplied by the number of cores
	QueueCap int
}

// MaxWorkers is the number of tasks that may run at once.
func (l Limits) MaxWorkers(cores int) int {
	if l.PerCore {
		return l.Workers * cores
	}
	return l.Workers
}

// Full reports whether a pool with that many unfinished tasks has no room.
func (l Limits) Full(unfinished, maxWorkers int) bool { return unfinished-maxWorkers >= l.QueueCap }

// Pool runs tasks from one queue on goroutines that exist only while there is
// work. The virtual runtime reads only its limits.
type Pool struct {
	limits     Limits
	maxWorkers int

	mu       sync.Mutex
	tasks    queue.Queue[Task]
	busy     int  // workers that are running a task
	starting bool // a worker is on its way to the queue
}

// NewPool returns an idle pool.
func NewPool(l Limits) *Pool {
	return &Pool{limits: l, maxWorkers: l.MaxWorkers(runtime.GOMAXPROCS(0))}
}

// Limits returns the size of the pool.
func (p *Pool) Limits() Limits { return p.limits }

func (p *Pool) submit(task Task, refusable bool) bool {
	p.mu.Lock()
	if refusable && p.limits.Full(p.busy+p.tasks.Len(), p.maxWorkers) {
		p.mu.Unlock()
		return false
	}
	p.tasks.Push(task)
	p.unlockAndRecruit()
	return true
}

// unlockAndRecruit starts one worker at a time, and each recruits the next. A
// burst of short tasks thus needs few goroutines, and none waits behind a slow one.
func (p *Pool) unlockAndRecruit() {
	recruit := p.tasks.Len() > 0 && !p.starting && p.busy < p.maxWorkers
	p.starting = p.starting || recruit
	p.mu.Unlock()
	if recruit {
		go p.work()
	}
}

// growStack makes room for a pipeline's calls while the stack is still shallow.
// Left to grow frame by frame, it costs a short-lived goroutine a tenth of its time, or more.
//
//go:noinline
func growStack() {
	var room [4 << 10]byte
	runtime.KeepAlive(&room)
}

// unlockThread keeps a task that has left its goroutine locked to a thread from passing that
// on to the next. Locks nest, and Go does not say how many there are, but unlocking is cheap.
func unlockThread() {
	for range 8 {
		runtime.UnlockOSThread()
	}
}

func (p *Pool) work() {
	growStack()
	inTask := false
	defer func() {
		if inTask { // The task called runtime.Goexit, as t.FailNow does.
			p.mu.Lock()
			p.busy--
			p.unlockAndRecruit()
		}
	}()
	p.mu.Lock()
	p.starting = false
	for p.tasks.Len() > 0 {
		task := p.tasks.Pop()
		p.busy++
		p.unlockAndRecruit()
		inTask = true
		task.Run()
		unlockThread()
		inTask = false
		p.mu.Lock()
		p.busy--
	}
	p.mu.Unlock()
}
