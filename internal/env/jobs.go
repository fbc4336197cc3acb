package env

import "errors"

// maxLateErrors bounds what a pipeline that runs for months keeps for its terminal.
const maxLateErrors = 16

// A Job is a source that the terminal waits for: flux.Go, Generate or Using.
type Job interface {
	Task
	Cancel()
	place() *JobPlace
}

// A JobPlace is embedded in a Job. It is where the job is in its pipeline's list.
type JobPlace struct{ index int }

func (j *JobPlace) place() *JobPlace { return j } //nolint:unused // Jobs in other packages get it by embedding.

// ErrOver is why a Job cannot start in a pipeline whose terminal has returned. Only
// a group or window that is read after that can see it.
var ErrOver = errors.New("flux: the pipeline's terminal has returned, so it starts no more calls")

// StartJob runs job on a goroutine of its own, or returns ErrOver. The job must call
// [Pipeline.End].
func (e *Env) StartJob(job Job) error {
	err := e.Pipeline.begin(job)
	if err == nil {
		e.Runtime.Go(job)
	}
	return err
}

func (p *Pipeline) begin(job Job) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.over || p.failed {
		return ErrOver
	}
	job.place().index = len(p.jobs)
	p.jobs = append(p.jobs, job)
	return nil
}

// End records that job has finished.
func (p *Pipeline) End(job Job) {
	p.mu.Lock()
	hole, last := job.place().index, len(p.jobs)-1
	p.jobs[last].place().index = hole
	p.jobs[hole] = p.jobs[last]
	p.jobs[last] = nil
	p.jobs = p.jobs[:last]
	p.wakeTerminalAndUnlock()
}

// ExpectTerminal says, before any stage is subscribed, that AfterJobs will be called.
func (p *Pipeline) ExpectTerminal() { p.awaited = true }

// AfterJobs calls fn as soon as no Job is running. None can begin after that.
func (p *Pipeline) AfterJobs(fn func()) {
	p.mu.Lock()
	p.afterJobs = fn
	p.wakeTerminalAndUnlock()
}

func (p *Pipeline) wakeTerminalAndUnlock() {
	fn := p.afterJobs
	if fn == nil || len(p.jobs) > 0 {
		p.mu.Unlock()
		return
	}
	p.afterJobs, p.over = nil, true
	p.mu.Unlock()
	fn()
}

// AddLateError keeps for the terminal an error that a cancelled Job could not pass
// on. It reports false if no terminal will return it.
func (p *Pipeline) AddLateError(err error) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	kept := p.awaited && !p.over && len(p.lateErrors) < maxLateErrors
	if kept {
		p.lateErrors = append(p.lateErrors, err)
	}
	return kept
}

// JoinLateErrors returns ending, joined to the late errors if there are any.
func (p *Pipeline) JoinLateErrors(ending error) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.lateErrors) == 0 {
		return ending
	}
	return errors.Join(append([]error{ending}, p.lateErrors...)...)
}
