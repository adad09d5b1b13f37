package pve_test

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"terraform.local/pve/proxmox/internal/pve"
)

const listOfTasks = "/nodes/pve2/tasks?"

// busyNode runs tasks whose guest id is their length in milliseconds.
type busyNode struct {
	*fake
	// list is the reply to a request for the list, in place of the true one.
	list *answer
	exit string

	mu   sync.Mutex
	ends map[string]time.Time
}

func newBusyNode() *busyNode {
	n := &busyNode{exit: "OK", ends: map[string]time.Time{}}
	n.fake = &fake{respond: n.respond}
	return n
}

func (n *busyNode) respond(r *http.Request) answer {
	time.Sleep(10 * time.Millisecond)
	n.mu.Lock()
	defer n.mu.Unlock()
	switch parts := strings.Split(r.URL.Path, "/"); parts[len(parts)-1] {
	case "clone":
		length, _ := strconv.Atoi(parts[len(parts)-2])
		task := fmt.Sprintf("UPID:pve2:%08X:00123456:65000000:qmclone:%d:tf@pve!ci:", len(n.ends), length)
		n.ends[task] = time.Now().Add(time.Duration(length) * time.Millisecond)
		return data(`"` + task + `"`)
	case "status":
		if time.Now().Before(n.ends[parts[len(parts)-2]]) {
			return running
		}
		return ended(n.exit)
	case "log":
		return data(`[{"t":"the log"}]`)
	}
	if n.list != nil {
		return *n.list
	}
	var rows []string
	for task, end := range n.ends {
		rows = append(rows, fmt.Sprintf(`{"upid":%q,"status":%q}`, task, map[bool]string{true: "RUNNING", false: n.exit}[time.Now().Before(end)]))
	}
	return data("[" + strings.Join(rows, ",") + "]")
}

// runAll runs tasks of the lengths at once, and fails unless each wait ends with its task, or at most late after it.
func runAll(t *testing.T, c *pve.Client, late time.Duration, lengths ...int) []error {
	errs := make([]error, len(lengths))
	var all sync.WaitGroup
	for i, length := range lengths {
		all.Go(func() {
			task, err := c.Start(t.Context(), http.MethodPost, fmt.Sprintf("/nodes/pve2/qemu/%d/clone", length), nil)
			end := time.Now().Add(time.Duration(length) * time.Millisecond)
			if errs[i] = err; err == nil {
				_, errs[i] = c.Wait(t.Context(), task)
			}
			if after := time.Since(end); after < 0 || after > late {
				t.Errorf("the wait for a task of %d ms ended %s after it", length, after)
			}
		})
	}
	all.Wait()
	return errs
}

func TestOnePollServesAllTasksOfANode(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		node := newBusyNode()
		c, lengths := node.client(t), []int{1000, 1000, 1000, 1000, 1000, 1000, 1000, 1000, 1000, 1000}
		equal(t, runAll(t, c, 100*time.Millisecond, lengths...), make([]error, 10))
		first := node.count("GET")
		equal(t, runAll(t, c, 100*time.Millisecond, lengths...), make([]error, 10))
		if later := node.count("GET") - first; first > 35 || later > 5 {
			t.Errorf("ten tasks took %d polls, and ten more of their kind %d", first, later)
		}
	})
}

func TestShortTasksAfterLongOnesAreSoonNoticedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newBusyNode().client(t)
		for _, round := range []struct {
			length int
			late   time.Duration
		}{{60_000, 1100 * time.Millisecond}, {100, time.Second}, {100, 500 * time.Millisecond}} {
			equal(t, runAll(t, c, round.late, round.length, round.length), make([]error, 2))
		}
	})
}

func TestTheEndOfATaskIsFoundWhateverTheListSays(t *testing.T) {
	stuck := `{"upid":"UPID:pve2:%08X:00123456:65000000:qmclone:500:tf@pve!ci:","status":"RUNNING"}`
	for name, c := range map[string]struct {
		list answer
		late time.Duration
	}{
		"refused":    {refusal(403, "Permission check failed"), 200 * time.Millisecond},
		"malformed":  {data(`{}`), 200 * time.Millisecond},
		"incomplete": {data(`[]`), 200 * time.Millisecond},
		"outdated":   {data(fmt.Sprintf("["+stuck+","+stuck+"]", 0, 1)), 11 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				node := newBusyNode()
				node.list = &c.list
				equal(t, runAll(t, node.client(t), c.late, 500, 500), make([]error, 2))
				equal(t, node.count(listOfTasks) > 0, true)
			})
		})
	}
}

func TestAListedFailureIsReportedWithItsLog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		node := newBusyNode()
		node.exit = "copy failed"
		for _, err := range runAll(t, node.client(t), 100*time.Millisecond, 300, 300) {
			wantError(t, err, nil, "copy failed", "the log")
		}
	})
}

func TestAnInterruptedWaitEndsNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newBusyNode().client(t)
		for limit := 11 * time.Millisecond; limit < 200*time.Millisecond; limit += 7 * time.Millisecond {
			ctx, cancel := context.WithTimeout(t.Context(), limit)
			defer cancel()
			go func() {
				_, err := c.Run(ctx, http.MethodPost, "/nodes/pve2/qemu/9000/clone", nil)
				wantError(t, err, context.DeadlineExceeded)
			}()
		}
		equal(t, runAll(t, c, 200*time.Millisecond, 400, 400), make([]error, 2))
	})
}
