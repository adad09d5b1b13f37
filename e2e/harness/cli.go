package harness

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// runLimit ends a hung command with its output, long before go test gives up without any.
const runLimit = 15 * time.Minute

// A Process is a command that is still running.
type Process struct {
	e              *Env
	cmd            *exec.Cmd
	stdout, stderr bytes.Buffer
	hasReport      bool
	hadState       bool
	firstRequest   int
	done           chan struct{}
	err            error
}

// Start runs the CLI in the background. It adds -json to plan, apply, destroy and validate.
func (e *Env) Start(args ...string) *Process {
	e.t.Helper()
	if !hasReport[args[0]] {
		return e.start(e.tools.cli, args)
	}
	p := e.start(e.tools.cli, slices.Insert(slices.Clone(args), 1, "-json"))
	p.hasReport = true
	return p
}

// StartApply runs an apply in the background, for use with Hold, Interrupt and Kill.
func (e *Env) StartApply(args ...string) *Process {
	e.t.Helper()
	return e.Start(append([]string{"apply", "-auto-approve"}, args...)...)
}

func (e *Env) start(program string, args []string) *Process {
	e.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), runLimit)
	p := &Process{e: e, cmd: exec.CommandContext(ctx, program, args...), hadState: e.hasWholeState(), firstRequest: len(e.Requests()), done: make(chan struct{})}
	p.cmd.Dir, p.cmd.Env = e.Dir, e.Environ()
	p.cmd.Stdout, p.cmd.Stderr = &p.stdout, &p.stderr
	// In a process group of its own, the CLI can be killed together with its provider.
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	p.cmd.Cancel = p.kill
	e.t.Cleanup(cancel)
	e.must(p.cmd.Start())
	go func() {
		defer close(p.done)
		p.err = p.cmd.Wait()
	}()
	e.t.Cleanup(func() {
		cancel()
		<-p.done
	})
	return p
}

func (p *Process) kill() error { return syscall.Kill(-p.cmd.Process.Pid, syscall.SIGKILL) }

// Interrupt presses Ctrl-C once.
func (p *Process) Interrupt() {
	p.e.t.Helper()
	p.e.must(p.cmd.Process.Signal(os.Interrupt))
}

// Kill ends the CLI and the provider as a power cut would, and waits for that. The CLI empties its state file before each write, and no
// provider can make up for a state that is gone, so the kill waits until the file is whole.
func (p *Process) Kill() *Result {
	p.e.t.Helper()
	for p.hadState && p.cmd.Process.Signal(syscall.SIGSTOP) == nil {
		if time.Sleep(settleTime); p.e.hasWholeState() {
			break
		}
		p.e.must(p.cmd.Process.Signal(syscall.SIGCONT))
		time.Sleep(settleTime)
	}
	p.e.must(p.kill())
	return p.Wait()
}

// settleTime lets a signal take effect.
const settleTime = 10 * time.Millisecond

func (e *Env) hasWholeState() bool {
	data, _ := os.ReadFile(filepath.Join(e.Dir, "terraform.tfstate"))
	return json.Valid(data)
}

// Wait returns the outcome, whatever the exit code.
func (p *Process) Wait() *Result {
	p.e.t.Helper()
	<-p.done
	if _, exited := errors.AsType[*exec.ExitError](p.err); !exited {
		p.e.must(p.err)
	}
	r := &Result{
		t:        p.e.t,
		command:  filepath.Base(p.cmd.Path) + " " + strings.Join(p.cmd.Args[1:], " "),
		config:   p.e.config,
		ExitCode: p.cmd.ProcessState.ExitCode(),
		Stdout:   p.stdout.String(),
		Text:     p.stdout.String() + p.stderr.String(),
		stderr:   p.stderr.String(),
		Requests: p.e.Requests()[p.firstRequest:],
	}
	if p.hasReport {
		var err error
		// A run that was killed may stop in the middle of a message.
		if r.report, err = readReport(r.Stdout); err != nil && p.cmd.ProcessState.Exited() {
			r.fatalf("%v", err)
		}
		r.Text = r.report.String() + r.stderr
	}
	if showsRuns() {
		p.e.t.Log(r)
	}
	return r
}

func showsRuns() bool { return os.Getenv("E2E_SHOW") != "" }

// Run runs the CLI with any arguments and returns the outcome, whatever the exit code.
func (e *Env) Run(args ...string) *Result {
	e.t.Helper()
	return e.Start(args...).Wait()
}

// Pvetf runs pvetf in the work folder and returns the outcome, whatever the exit code.
func (e *Env) Pvetf(args ...string) *Result {
	e.t.Helper()
	path, err := buildPvetf()
	e.must(err)
	return e.start(path, args).Wait()
}

// Apply plans and applies in one run, which must succeed. The result holds the plan's actions and warnings too.
func (e *Env) Apply(args ...string) *Result {
	e.t.Helper()
	return e.StartApply(args...).Wait().ExpectSuccess()
}

// Converge applies, and then expects an empty plan. It returns the result of the apply.
func (e *Env) Converge(args ...string) *Result {
	e.t.Helper()
	r := e.Apply(args...)
	e.ExpectEmptyPlan()
	return r
}

// ApplyRendered is Apply for a test that looks at all that a person would read, to see that no secret is there, say.
// The result's text includes the rendered plan, which costs two more runs.
func (e *Env) ApplyRendered() *Result {
	e.t.Helper()
	plan := e.Plan()
	rendered := plan.Rendered()
	r := plan.Apply()
	r.Text, r.Stdout = plan.Text+rendered.Text+r.Text, plan.Stdout+r.Stdout
	r.Requests = slices.Concat(plan.Requests, r.Requests)
	r.report.diagnostics = slices.Concat(plan.report.diagnostics, r.report.diagnostics)
	r.report.actions, r.hasRenderedPlan = plan.report.actions, true
	return r
}

// ConvergeRendered is ApplyRendered, and then expects an empty plan.
func (e *Env) ConvergeRendered() *Result {
	e.t.Helper()
	r := e.ApplyRendered()
	e.ExpectEmptyPlan()
	return r
}

// ApplyFails expects an error, while planning or applying, that has all the words.
func (e *Env) ApplyFails(words ...string) *Result {
	e.t.Helper()
	return e.StartApply().Wait().ExpectError(words...)
}

// PlanFails expects the plan to be refused with an error that has all the words.
func (e *Env) PlanFails(words ...string) *Result {
	e.t.Helper()
	return e.Run("plan").ExpectError(words...).ExpectNoWrites()
}

// ExpectEmptyPlan expects a plan that changes no resource and no output.
func (e *Env) ExpectEmptyPlan() *Result {
	e.t.Helper()
	r := e.Run("plan", "-detailed-exitcode")
	if r.ExitCode != 0 {
		// Only the rendered plan says which attributes differ.
		r.fatalf("want an empty plan, got:\n%s", e.start(e.tools.cli, []string{"plan"}).Wait().Text)
	}
	return r.ExpectNoWrites()
}

// Destroy destroys everything in state, and must succeed.
func (e *Env) Destroy(args ...string) *Result {
	e.t.Helper()
	return e.Apply(append([]string{"-destroy"}, args...)...)
}

// Import runs the import command, which must succeed and write nothing to the server.
func (e *Env) Import(address, id string) *Result {
	e.t.Helper()
	return e.Run("import", address, id).ExpectSuccess().ExpectNoWrites()
}
