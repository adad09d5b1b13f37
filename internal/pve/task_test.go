package pve_test

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"terraform.local/pve/proxmox/internal/pve"
)

var (
	started = data(`"` + taskID + `"`)
	running = data(`{"status":"running"}`)
)

func ended(exit string) answer {
	return data(fmt.Sprintf(`{"status":"stopped","exitstatus":%q}`, exit))
}

func run(t *testing.T, server *fake, edits ...func(*pve.Config)) (pve.TaskResult, error) {
	return server.client(t, edits...).Run(t.Context(), http.MethodPost, "/nodes/pve/qemu/9000/clone", nil)
}

func TestWaitingFollowsTheLengthOfTheTask(t *testing.T) {
	for _, c := range []struct {
		length, latest  time.Duration
		polls, progress int
	}{
		{30 * time.Millisecond, 100 * time.Millisecond, 8, 0},
		{25 * time.Second, 27 * time.Second, 55, 2},
	} {
		synctest.Test(t, func(t *testing.T) {
			start := time.Now()
			server := &fake{respond: func(r *http.Request) answer {
				switch {
				case r.Method == http.MethodPost:
					return started
				case strings.HasSuffix(r.URL.Path, "/log"):
					return data(`[{"t":"transferred 50%"}]`)
				case time.Since(start) < c.length:
					return running
				}
				return ended("OK")
			}}
			progress := 0
			_, err := run(t, server, func(cfg *pve.Config) {
				cfg.Log = func(_ context.Context, _ slog.Level, line string) { progress += strings.Count(line, "transferred 50%") }
			})
			must(t, err)
			if polls := server.count("/nodes/pve2/tasks/"); time.Since(start) > c.latest || polls < 2 || polls > c.polls {
				t.Errorf("a task of %s took %s and %d polls of its node", c.length, time.Since(start), polls)
			}
			equal(t, progress, c.progress)
		})
	}
}

func TestACallThatReturnsNullIsDone(t *testing.T) {
	server := script(data("null"))
	result, err := run(t, server)
	must(t, err)
	equal(t, result.UPID.IsZero(), true)
	equal(t, server.count(""), 1)
}

func TestWarningsAreSuccess(t *testing.T) {
	result, err := run(t, script(started, ended("WARNINGS: 1"), data(`[{"t":"copying"},{"t":"WARN: no efidisk"},{"t":"TASK WARNINGS: 1"}]`)))
	must(t, err)
	equal(t, result.Warnings, []string{"no efidisk"})
}

func TestAFailedTaskQuotesTheEndOfItsLog(t *testing.T) {
	log := `[{"t":"first"},` + strings.Repeat(`{"t":"progress"},`, 100) + `{"t":"No space left on device"},{"t":"TASK ERROR: copy failed"}]`
	_, err := run(t, script(started, ended("copy failed"), data(log)))
	wantError(t, err, nil, "task qmclone 9000 on pve2: copy failed", "No space left on device")
	equal(t, strings.Contains(err.Error(), "first"), false)
}

func TestWaitingSurvivesFailedPolls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := script(started, answer{status: 599}, running, answer{status: 595}, droppedConnection, refusal(500, "got timeout"), ended("OK"))
		_, err := run(t, server)
		must(t, err)
		equal(t, server.count("POST"), 1)
	})
}

// The pause between two polls can be longer than the patience, as when the machine has slept.
func TestPatienceWithATaskCountsFromTheFirstFailedPoll(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := script(started, running, answer{status: 595}, ended("OK"))
		_, err := run(t, server, func(cfg *pve.Config) { cfg.TaskPollTimeout = time.Microsecond })
		must(t, err)
	})
}

func TestALostTaskIsOnlyAnUnknownOutcome(t *testing.T) {
	for _, poll := range []answer{{status: 595}, refusal(400, "no such task"), refusal(403, "Permission check failed")} {
		synctest.Test(t, func(t *testing.T) {
			_, err := run(t, script(started, poll))
			equal(t, kindsOf(err), []error{pve.ErrOutcomeUnknown})
			wantError(t, err, nil, taskID)
		})
	}
}

func TestAnInterruptedWaitLeavesTheTaskRunning(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)
		server := script(started, running)
		c := server.client(t)
		result, err := c.Run(ctx, http.MethodPost, "/x", nil)
		wantError(t, err, context.Canceled)
		wantError(t, err, pve.ErrOutcomeUnknown)
		equal(t, server.count("DELETE"), 0)
		must(t, c.StopTask(t.Context(), result.UPID))
		equal(t, server.count("DELETE https://a.test:8006/api2/json/nodes/pve2/tasks/UPID:pve2:"), 1)
	})
}

func TestWaitIdleIgnoresAnOpenConsole(t *testing.T) {
	console := `{"upid":"` + strings.Replace(taskID, "qmclone", "vncproxy", 1) + `"}`
	server := script(data(`[{"upid":"`+taskID+`"},`+console+`]`), data(`[`+console+`]`))
	must(t, server.client(t).WaitIdle(t.Context(), "pve2", 9000))
	equal(t, server.count("source=active&vmid=9000"), 2)
}

func FuzzParseUPID(f *testing.F) {
	f.Add(taskID)
	f.Add("UPID:pve-1:0000ABCD:100123456:65000000:imgcopy::root@pam:")
	f.Add("UPID:../x:0000ABCD:00123456:65000000:imgcopy::root@pam:")
	f.Fuzz(func(t *testing.T, text string) {
		u, err := pve.ParseUPID(text)
		equal(t, u.IsZero(), err != nil)
		if err == nil {
			fields := strings.Split(u.String(), ":")
			equal(t, []string{u.Node, u.Type, u.ID, u.User, u.String()}, []string{fields[1], fields[5], fields[6], fields[7], text})
			equal(t, pve.Path(u.Node), "/"+u.Node)
		}
	})
}
