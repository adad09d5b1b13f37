package pve

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
)

// A task is asked about again after a share of the time that it has run, within these bounds.
const shortestPause, longestPause = 20 * time.Millisecond, time.Second

// listing is what a node's list of tasks says of one of them.
type listing int

const (
	// unlisted leaves it to the task's own status: the list was not read, lacks the task, or shows another end than OK.
	unlisted listing = iota
	listedRunning
	listedOK
)

// nodeWatch lets one request serve all the tasks that are awaited on a node.
type nodeWatch struct {
	mu      sync.Mutex
	awaited map[*taskWatch]bool
	next    *round
	// lasted holds, by type, how long the last task is known to have run.
	lasted map[string]time.Duration
}

// round is one reading of the list. The first task whose pause is over begins it, for all.
type round struct {
	begin    sync.Once
	began    time.Time
	done     chan struct{}
	listings map[*taskWatch]listing
}

// taskWatch is one caller's wait for a task.
type taskWatch struct {
	client *Client
	node   *nodeWatch
	task   UPID
	began  time.Time
	// asked and askedBefore are how long after that the last two rounds began.
	asked, askedBefore time.Duration
	last               listing
}

// watch begins a wait, which stop must end.
func (c *Client) watch(task UPID) *taskWatch {
	stored, _ := c.nodeWatches.LoadOrStore(task.Node, &nodeWatch{
		awaited: map[*taskWatch]bool{}, next: &round{done: make(chan struct{})}, lasted: map[string]time.Duration{},
	})
	w := &taskWatch{client: c, node: stored.(*nodeWatch), task: task, began: time.Now(), last: listedRunning}
	w.node.mu.Lock()
	defer w.node.mu.Unlock()
	w.node.awaited[w] = true
	return w
}

func (w *taskWatch) stop() {
	w.node.mu.Lock()
	defer w.node.mu.Unlock()
	delete(w.node.awaited, w)
	w.node.lasted[w.task.Type] = cmp.Or(w.askedBefore, w.asked/2)
}

// poll waits for the node's next round, and returns what that says of the task.
func (w *taskWatch) poll(ctx context.Context) (listing, error) {
	w.node.mu.Lock()
	r, pause := w.node.next, w.pause(len(w.node.awaited), w.node.lasted[w.task.Type])
	w.node.mu.Unlock()
	select {
	case <-time.After(pause):
		r.begin.Do(func() { go w.node.read(context.WithoutCancel(ctx), w.client, r) })
	case <-r.done:
	case <-ctx.Done():
	}
	select {
	case <-r.done:
	case <-ctx.Done():
		return unlisted, ctx.Err()
	}
	said, covered := r.listings[w]
	if !covered { // The round was under way when this wait began.
		return listedRunning, nil
	}
	w.asked, w.askedBefore, w.last = r.began.Sub(w.began), w.asked, said
	return said, nil
}

// pause lasts until the task is as old as the last of its type became. From then on it is a quarter of its age,
// and less for a few tasks that share their requests.
func (w *taskWatch) pause(awaited int, usual time.Duration) time.Duration {
	age, sharing := time.Since(w.began), min(awaited, 4)
	switch {
	case awaited == 1 && w.last == listedRunning && w.asked == 0 && usual < shortestPause:
		return 0
	case w.last == unlisted:
		sharing = 1
	}
	pause := age / time.Duration(4*sharing)
	if age < usual {
		pause = usual - age
	}
	return min(max(pause, shortestPause), longestPause)
}

// read carries out a round. For a single task the list would save nothing.
func (n *nodeWatch) read(ctx context.Context, c *Client, r *round) {
	n.mu.Lock()
	r.began = time.Now()
	watches := slices.Collect(maps.Keys(n.awaited))
	n.mu.Unlock()
	var listed map[string]listing
	if len(watches) > 1 {
		listed = c.listTasks(ctx, watches)
	}
	r.listings = map[*taskWatch]listing{}
	for _, w := range watches {
		r.listings[w] = listed[w.task.text]
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.next = &round{done: make(chan struct{})}
	close(r.done)
}

// listTasks returns, by UPID, what a node lists of the login's tasks since the oldest of these. Proxmox puts
// the running ones first, and then those that ended last. If the list cannot be read, the result is empty.
func (c *Client) listTasks(ctx context.Context, watches []*taskWatch) map[string]listing {
	const roomForOthers = 50
	oldest := slices.MinFunc(watches, func(a, b *taskWatch) int { return int(a.task.Start - b.task.Start) }).task
	user, _, _ := strings.Cut(c.Identity(), "!")
	params := Params{"source": {"all"}, "userfilter": {user}}.SetInt("since", int(oldest.Start)).SetInt("limit", 2*len(watches)+roomForOthers)
	reply, err := c.send(ctx, request{method: http.MethodGet, path: Path("nodes", oldest.Node, "tasks"), params: params, repeatable: true, trueWithoutQuorum: true})
	var rows []struct{ UPID, Status Text }
	if err != nil || reply.Decode("data", &rows) != nil {
		return nil
	}
	listed := map[string]listing{}
	for _, row := range rows { // A task that ends while Proxmox makes the list is in it twice, and as ended last.
		listed[string(row.UPID)] = map[Text]listing{"RUNNING": listedRunning, "OK": listedOK}[row.Status]
	}
	return listed
}
