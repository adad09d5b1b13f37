package core

import (
	"fmt"
	"strings"
	"time"

	"terraform.local/pve/proxmox/internal/pvesim/api"
)

// ErrInterrupted ends a wait when the task is stopped or the simulator closes.
var ErrInterrupted = api.Failf("received interrupt")

// Worker is one thread of work on a node, for a caller: a request being
// handled, or a task.
type Worker struct {
	*Cluster
	Node string
	// User is the caller: "user@realm", or "user@realm!name" for a token.
	User string
	// Task is nil in a request handler.
	Task *Task
	held map[string]bool
}

// Task is a background job.
type Task struct {
	UPID, Node, Type, ID, User string
	PID, PStart                int
	Started, Ended             time.Time
	// ExitStatus is empty while the task runs.
	ExitStatus string
	// Err is why the task failed.
	Err error
	Log []string
	// Finally, if set, runs as the task ends, even if a fault kept its work from starting.
	Finally func()

	warnings   int
	stop, done chan struct{}
}

// Running reports whether the task has not ended yet.
func (t *Task) Running() bool { return t.ExitStatus == "" }

// Done is closed when the task ends.
func (t *Task) Done() <-chan struct{} { return t.done }

// Interrupt makes the task's current and later waits fail with ErrInterrupted.
func (t *Task) Interrupt() {
	if t.Running() && !fired(t.stop) {
		close(t.stop)
	}
}

// Worker returns a worker for user on node.
func (c *Cluster) Worker(node, user string) *Worker {
	return &Worker{Cluster: c, Node: node, User: user, held: map[string]bool{}}
}

// On returns the same worker acting on another node, as a migration does.
func (w *Worker) On(node string) *Worker {
	remote := *w
	remote.Node = node
	return &remote
}

// Fork starts a task. It begins once the caller gives up the mutex, and holds
// none of the caller's locks. A handler returns the task's UPID.
func (w *Worker) Fork(kind, id string, work func(w *Worker) error) *Task {
	c := w.Cluster
	c.lastPID++
	task := &Task{
		Node: w.Node, Type: kind, ID: id, User: w.User,
		PID: c.lastPID, PStart: 100 * c.lastPID, Started: time.Now(),
		stop: make(chan struct{}), done: make(chan struct{}),
	}
	task.UPID = fmt.Sprintf("UPID:%s:%08X:%08X:%08X:%s:%s:%s:", w.Node, task.PID, task.PStart, task.Started.Unix(), kind, id, w.User)
	c.Tasks = append(c.Tasks, task)
	child := c.Worker(w.Node, w.User)
	child.Task = task
	if fired(c.closed) {
		task.finish(ErrInterrupted)
		return task
	}
	c.running.Go(func() {
		c.Do(func() {
			if fail := c.Hooks.TaskFault; fail != nil {
				if err := fail(task); err != nil {
					task.finish(err)
					return
				}
			}
			// An interrupt is left for the work to notice, so that it can clean up.
			_ = child.Sleep(c.Timing.Task)
			task.finish(work(child))
		})
	})
	return task
}

func (t *Task) finish(err error) {
	t.Ended, t.Err = time.Now(), err
	switch {
	case err != nil:
		t.ExitStatus = strings.ReplaceAll(err.Error(), "\n", " ")
		t.Log = append(t.Log, "TASK ERROR: "+t.ExitStatus)
	case t.warnings > 0:
		t.ExitStatus = fmt.Sprintf("WARNINGS: %d", t.warnings)
		t.Log = append(t.Log, "TASK "+t.ExitStatus)
	default:
		t.ExitStatus = "OK"
		t.Log = append(t.Log, "TASK OK")
	}
	if t.Finally != nil {
		t.Finally()
	}
	close(t.done)
}

// Logf adds to the task's log. In a request handler it does nothing.
func (w *Worker) Logf(format string, args ...any) {
	if w.Task != nil {
		w.Task.Log = append(w.Task.Log, strings.Split(fmt.Sprintf(format, args...), "\n")...)
	}
}

// Warnf logs a warning that counts towards the status "WARNINGS: n".
func (w *Worker) Warnf(format string, args ...any) {
	if w.Task != nil {
		w.Task.warnings++
		w.Logf("WARN: "+format, args...)
	}
}

// Interrupted is closed when the worker's task is told to stop.
func (w *Worker) Interrupted() <-chan struct{} {
	if w.Task == nil {
		return nil
	}
	return w.Task.stop
}

// Await gives up the mutex until signal fires or timeout, which it does not
// scale, has passed. It reports whether signal fired.
func (w *Worker) Await(signal <-chan struct{}, timeout time.Duration) (ok bool, err error) {
	if fired(w.Interrupted()) || fired(w.closed) {
		return false, ErrInterrupted
	}
	if timeout <= 0 {
		return fired(signal), nil
	}
	timer := time.NewTimer(timeout)
	defer timer.Stop()
	w.Outside(func() {
		select {
		case <-signal:
			ok = true
		case <-timer.C:
		case <-w.Interrupted():
			err = ErrInterrupted
		case <-w.closed:
			err = ErrInterrupted
		}
	})
	return ok, err
}

// Sleep gives up the mutex for d, unscaled. For one of PVE's own waits pass w.Scaled(d).
func (w *Worker) Sleep(d time.Duration) error {
	_, err := w.Await(nil, d)
	return err
}

// Join waits for a task and returns its error.
func (w *Worker) Join(task *Task) error {
	if _, err := w.Await(task.done, 24*time.Hour); err != nil {
		return err
	}
	return task.Err
}
