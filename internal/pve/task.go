package pve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"
)

const (
	progressEvery = 10 * time.Second
	quotedLines   = 12
)

// TaskResult describes a task that succeeded.
type TaskResult struct {
	UPID UPID
	// Warnings are the log's warnings, when the task ended with some.
	Warnings []string
}

// Run starts a task and waits for it. A call that returns null is done at once.
func (c *Client) Run(ctx context.Context, method, path string, params Params) (TaskResult, error) {
	task, err := c.Start(ctx, method, path, params)
	if err != nil {
		return TaskResult{}, err
	}
	return c.Wait(ctx, task)
}

// Write sends a request that may answer with a task or with anything else, and waits for the task if there is one.
func (c *Client) Write(ctx context.Context, method, path string, params Params) (TaskResult, error) {
	reply, err := c.Do(ctx, method, path, params)
	var task UPID
	if err != nil || reply.Decode("data", &task) != nil {
		return TaskResult{}, err
	}
	return c.Wait(ctx, task)
}

// Start makes a call that returns a task, or null, for which the UPID is zero.
func (c *Client) Start(ctx context.Context, method, path string, params Params) (UPID, error) {
	return c.start(ctx, request{method: method, path: path, params: params})
}

func (c *Client) start(ctx context.Context, req request) (UPID, error) {
	reply, err := c.send(ctx, req)
	if err != nil {
		return UPID{}, err
	}
	var text Text
	var task UPID
	if err = reply.Decode("data", &text); err == nil && text != "" {
		task, err = ParseUPID(string(text))
	}
	if err != nil {
		return UPID{}, &Error{Method: req.method, Path: req.path, Message: err.Error(), Advice: adviceUnknown, kinds: []error{ErrOutcomeUnknown}}
	}
	return task, nil
}

// Wait waits for a task to end; ending with warnings is success. If its end
// cannot be learnt, or ctx ends first, the error is ErrOutcomeUnknown and the
// task is left running.
func (c *Client) Wait(ctx context.Context, task UPID) (TaskResult, error) {
	result := TaskResult{UPID: task}
	if task.IsZero() {
		return result, nil
	}
	defer c.cache.drop(changedByTask(task))
	defer c.readings.dropChangedBy(task)
	exit, err := c.exitStatus(ctx, task)
	switch {
	case err != nil:
		// err is not wrapped: its kinds describe the poll, not the task.
		return result, &Error{
			Task: task, Message: fmt.Sprintf("stopped waiting for it to finish: %v", err), cause: ctx.Err(), kinds: []error{ErrOutcomeUnknown},
			Advice: fmt.Sprintf("The task may still be running; `pvenode task status '%s'` on the node shows its status. Run again when it has ended.", task),
		}
	case exit == "OK":
		return result, nil
	case strings.HasPrefix(exit, "WARNINGS:"):
		result.Warnings = c.warnings(ctx, task, exit)
		return result, nil
	}
	failure := &Error{Task: task, Message: strings.TrimSpace(exit)}
	failure.classify()
	// Without the log, the exit status still says what failed.
	lines, _ := c.TaskLog(ctx, task)
	lines = slices.DeleteFunc(lines, func(line string) bool { return strings.HasPrefix(line, "TASK ERROR:") })
	if strings.HasPrefix(failure.Message, "migration ") {
		failure.Message = cmp.Or(migrationCause(lines), failure.Message)
	}
	failure.Log = lines[max(0, len(lines)-quotedLines):]
	failure.redact(c.secrets)
	return result, failure
}

// exitStatus waits for the end of a task. Proxmox can be late to list that, so the task's own status is read before each report of progress too.
func (c *Client) exitStatus(ctx context.Context, task UPID) (string, error) {
	watch := c.watch(task)
	defer watch.stop()
	reported, failingSince := watch.began, time.Time{}
	for {
		listed, err := watch.poll(ctx)
		switch {
		case err != nil:
			return "", err
		case listed == listedOK:
			return "OK", nil
		case listed == listedRunning && time.Since(reported) < progressEvery:
			failingSince = time.Time{}
			continue
		}
		var status struct {
			Status string `json:"status"`
			Exit   string `json:"exitstatus"`
		}
		if err := c.Get(ctx, task.path("status"), nil, &status); err != nil {
			now := time.Now()
			if failingSince = cmp.Or(failingSince, now); ctx.Err() == nil && mayClear(err) && now.Sub(failingSince) < c.taskPollTimeout {
				continue
			}
			return "", err
		}
		if status.Status == "stopped" {
			return status.Exit, nil
		}
		failingSince = time.Time{}
		if time.Since(reported) >= progressEvery {
			reported = time.Now()
			c.logf(ctx, slog.LevelInfo, "task %s has run for %s: %s", task.Label(), time.Since(watch.began).Round(time.Second), c.lastLine(ctx, task))
		}
	}
}

// mayClear reports whether asking again later can give an answer.
func mayClear(err error) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && (e.Is(ErrUnreachable) || e.Is(ErrOutcomeUnknown) || e.Status >= 500 && !e.Is(ErrNotFound) && !e.Is(ErrNotImplemented))
}

func (c *Client) warnings(ctx context.Context, task UPID, exit string) []string {
	// Without the log, the count still tells that there were warnings.
	lines, _ := c.TaskLog(ctx, task)
	var warnings []string
	for _, line := range lines {
		if text, ok := strings.CutPrefix(line, "WARN:"); ok {
			warnings = append(warnings, strings.TrimSpace(text))
		}
	}
	if warnings == nil {
		return []string{fmt.Sprintf("task %s ended with %s", task.Label(), exit)}
	}
	return warnings
}

func (c *Client) lastLine(ctx context.Context, task UPID) string {
	lines, err := c.TaskLog(ctx, task)
	if err != nil || len(lines) == 0 {
		return "no output"
	}
	return lines[len(lines)-1]
}

// TaskLog returns the lines of a task's log that are not blank.
func (c *Client) TaskLog(ctx context.Context, task UPID) ([]string, error) {
	var rows []struct {
		Text Text `json:"t"`
	}
	if err := c.Get(ctx, task.path("log"), Params{"limit": {"0"}}, &rows); err != nil {
		return nil, err
	}
	var lines []string
	for _, row := range rows {
		if line := strings.TrimSpace(string(row.Text)); line != "" {
			lines = append(lines, redactText(line, c.secrets))
		}
	}
	return lines, nil
}

// StopTask asks a task to stop. It does not wait for that; Wait does.
func (c *Client) StopTask(ctx context.Context, task UPID) error {
	return c.Delete(ctx, task.path(), nil, nil)
}

// ActiveTasks lists the running tasks of a guest that the caller may see, or with 0 those of all guests.
// Consoles are left out: they hold no lock and last as long as someone looks.
func (c *Client) ActiveTasks(ctx context.Context, node string, vmid int) ([]UPID, error) {
	var rows []struct {
		UPID    UPID `json:"upid"`
		EndTime Int  `json:"endtime"`
	}
	params := Params{"source": {"active"}}
	if vmid != 0 {
		params.SetInt("vmid", vmid)
	}
	if err := c.Get(ctx, Path("nodes", node, "tasks"), params, &rows); err != nil {
		return nil, err
	}
	var tasks []UPID
	for _, row := range rows {
		if row.EndTime == 0 && !strings.HasSuffix(row.UPID.Type, "proxy") {
			tasks = append(tasks, row.UPID)
		}
	}
	return tasks, nil
}

// WaitIdle waits until a guest has no active task, however they end. A clone's
// task belongs to its source, so the new guest shows only its config lock.
func (c *Client) WaitIdle(ctx context.Context, node string, vmid int) error {
	var busy []UPID
	err := Poll(ctx, func() (bool, error) {
		tasks, err := c.ActiveTasks(ctx, node, vmid)
		if len(tasks) > 0 {
			busy = tasks
		}
		return len(tasks) == 0, err
	})
	if busy == nil {
		return err
	}
	c.cache.drop(guestChanges)
	if err != nil {
		return fmt.Errorf("waiting for task %s to end: %w", busy[0].Label(), err)
	}
	return nil
}
