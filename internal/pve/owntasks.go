package pve

import (
	"cmp"
	"context"
	"slices"
	"strings"
)

// OwnTask is a task that this login started.
type OwnTask struct {
	UPID   UPID   `json:"upid"`
	Start  Int    `json:"starttime"`
	End    Int    `json:"endtime"`
	Status string `json:"status"`
}

// Running reports whether the task has yet to end.
func (t OwnTask) Running() bool { return t.End == 0 }

// clockSlack is the seconds by which the clock of a node and that of its storage may differ.
const clockSlack = 5

// Covers reports whether the task was running at a Unix time.
func (t OwnTask) Covers(time int64) bool {
	return int64(t.Start)-clockSlack <= time && (t.Running() || time <= int64(t.End)+clockSlack)
}

// Succeeded reports whether the task has ended well.
func (t OwnTask) Succeeded() bool { return t.Status == "OK" || strings.HasPrefix(t.Status, "WARNINGS") }

// OwnTasks lists this login's recent tasks of a type on a node, which tells what became of a request that went unanswered.
// ids are what they may work on, as in UPID.
func (c *Client) OwnTasks(ctx context.Context, node, taskType string, ids ...string) ([]OwnTask, error) {
	var tasks []OwnTask
	err := c.Get(ctx, Path("nodes", node, "tasks"), Params{"source": {"all"}, "typefilter": {taskType}, "limit": {"1000"}}, &tasks)
	return slices.DeleteFunc(tasks, func(t OwnTask) bool {
		return !slices.Contains(ids, t.UPID.ID) || !strings.EqualFold(t.UPID.User, c.Identity())
	}), err
}

// FailedLately reports whether one of the last few tasks of a node failed, and was of that type and id. The list is cached.
// Without Sys.Audit on /, it has only a user's own tasks, and none of a token's.
func (c *Client) FailedLately(ctx context.Context, taskType, id string) (bool, error) {
	tasks, err := cachedList(Stale(ctx), c, "/cluster/tasks", nil, aboutGuests, func(t OwnTask) OwnTask { return t }, func(a, b OwnTask) int { return cmp.Compare(a.Start, b.Start) })
	return slices.ContainsFunc(tasks, func(t OwnTask) bool {
		return t.UPID.Type == taskType && t.UPID.ID == id && !t.Running() && !t.Succeeded()
	}), err
}
