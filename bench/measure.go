package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"slices"
	"time"

	"terraform.local/pve/proxmox/internal/pvesim"
)

// parallelism is how many resources the CLI works on at once.
const parallelism = 10

// measurement is what one command cost.
type measurement struct {
	requests, writes int
	// replyBytes is what the server sent, without headers.
	replyBytes int
	// floor is the wall time that the server's tasks alone account for.
	wall, floor time.Duration
	// cpu is that of the CLI and the provider together.
	cpu, providerCPU time.Duration
	memory           peaks
	// changes says that a plan was not empty.
	changes bool
	// uncleanStops counts the running guests that a destroy did not shut down cleanly.
	uncleanStops int
}

// measure runs the CLI, and adds what it cost the simulator.
func (w *workspace) measure(ctx context.Context, args ...string) (measurement, error) {
	w.sim.Settle()
	w.sim.RefreshList()
	w.sim.ClearRequests()
	earlierTasks := len(w.sim.Tasks())
	m, err := w.runCLI(ctx, args)
	for _, request := range w.sim.Requests() {
		m.requests++
		m.replyBytes += request.ReplyBytes
	}
	m.writes, m.floor = len(w.sim.Writes()), floor(w.sim.Tasks()[earlierTasks:], w.size)
	return m, err
}

// floor is how long the tasks take if each guest's share of them runs one after another, for ten guests at once.
func floor(tasks []pvesim.Task, guests int) time.Duration {
	var total time.Duration
	for _, task := range tasks {
		total += task.Duration
	}
	rounds := (guests + parallelism - 1) / parallelism
	return total / time.Duration(guests) * time.Duration(rounds)
}

func (w *workspace) runCLI(ctx context.Context, args []string) (m measurement, err error) {
	ctx, cancel := context.WithTimeout(ctx, w.timeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, w.cli, args...)
	pipe, err := cmd.StdoutPipe()
	if err != nil {
		return m, err
	}
	cmd.Dir, cmd.Env, cmd.Stderr = w.dir, w.env, cmd.Stdout
	cmd.Cancel = func() error {
		for _, provider := range children(cmd.Process.Pid) { // They would outlive a killed CLI.
			if process, err := os.FindProcess(provider); err == nil {
				_ = process.Kill()
			}
		}
		return cmd.Process.Kill()
	}
	start := time.Now()
	if err := cmd.Start(); err != nil {
		return m, err
	}
	stop := watchMemory(cmd.Process.Pid)
	output, readErr := io.ReadAll(pipe)
	// The output ends as the CLI exits. It has waited for every provider by then, and stays in /proc until Wait.
	m.providerCPU = childrenCPU(cmd.Process.Pid)
	err = errors.Join(readErr, cmd.Wait())
	m.wall, m.memory, m.cpu = time.Since(start), stop(), cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime()
	m.changes = args[0] == "plan" && cmd.ProcessState.ExitCode() == 2
	const most = 2000
	switch tail := output[max(0, len(output)-most):]; {
	case m.changes:
		log.Printf("The plan is not empty. It ends:\n%s", tail)
	case err != nil:
		return m, fmt.Errorf("%w\n%s", errors.Join(err, ctx.Err()), tail)
	}
	return m, nil
}

func (w *workspace) medianPlan(ctx context.Context) (measurement, error) {
	all := make([]measurement, w.plans)
	for i := range all {
		var err error
		if all[i], err = w.measure(ctx, "plan", "-detailed-exitcode"); err != nil {
			return measurement{}, err
		}
	}
	slices.SortFunc(all, func(a, b measurement) int { return cmp.Compare(a.wall, b.wall) })
	return all[len(all)/2], nil
}
