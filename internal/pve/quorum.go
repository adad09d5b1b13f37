package pve

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"
)

// A node without quorum answers from an old copy of the cluster's configuration, and changes its storage before
// it finds that it cannot save a guest. So the client asks an endpoint for its membership before the first
// request, before each write, and after each reply that such a node would give wrongly.

// quorumPatience is how long a run waits for a quorum that it had, which a reload of the network can break for a moment.
const quorumPatience = 30 * time.Second

// quorumWatch holds what the endpoints last said of their membership.
type quorumWatch struct {
	asking singleflight.Group

	mu   sync.Mutex
	last map[Endpoint]membership
	// losses counts how often an endpoint that was in use has lost quorum, and lostAt is the last time.
	losses int
	lostAt time.Time
}

func (w *quorumWatch) of(endpoint Endpoint) (m membership, asked bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	m, asked = w.last[endpoint]
	return m, asked
}

// note keeps an endpoint's answer, and reports whether it has lost quorum since the one before.
func (w *quorumWatch) note(endpoint Endpoint, now membership) (lost bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if lost = w.last[endpoint].quorate && !now.quorate; lost {
		w.losses, w.lostAt = w.losses+1, time.Now()
	}
	w.last[endpoint] = now
	return lost
}

func (w *quorumWatch) history() (losses int, lostAt time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.losses, w.lostAt
}

// IsCluster reports whether the endpoint in use has turned out to be one of several nodes.
func (c *Client) IsCluster() bool {
	m, _ := c.quorum.of(c.Endpoint())
	return m.clustered
}

// RequireQuorum makes sure that the endpoint in use has quorum now, or goes on to one that has. Its error can be ErrNoQuorum.
func (c *Client) RequireQuorum(ctx context.Context) error {
	_, err := c.send(ctx, request{method: http.MethodGet, path: statusPath, repeatable: true, onlyCheck: true})
	return err
}

// ConfirmGone calls read until it finds its object, or has missed it through a node that still had quorum afterwards.
func (c *Client) ConfirmGone(ctx context.Context, read func() (gone bool)) error {
	for {
		before, _ := c.quorum.history()
		if !read() {
			return nil
		}
		err := c.RequireQuorum(ctx)
		if after, _ := c.quorum.history(); err != nil || after == before {
			return err
		}
	}
}

// A task's status and log are its node's own, and true without quorum.
var needsNoQuorum = regexp.MustCompile(`^/access/ticket$|^/nodes/[^/]+/tasks/`)

// attemptWithQuorum sends a request once, unless the endpoint or the node that is to run it has no quorum.
func (c *Client) attemptWithQuorum(ctx context.Context, endpoint Endpoint, req request) (Reply, error) {
	if c.ignoresQuorum || req.trueWithoutQuorum || needsNoQuorum.MatchString(req.path) {
		return c.attempt(ctx, endpoint, req)
	}
	m, asked := c.quorum.of(endpoint)
	if !asked || m.refuse(endpoint, req) != nil || !m.alone && req.isCritical() {
		if err := c.checkMembership(ctx, endpoint, req); err != nil {
			return nil, err
		}
	}
	if req.onlyCheck {
		return nil, nil
	}
	reply, err := c.attempt(ctx, endpoint, req)
	if m, _ := c.quorum.of(endpoint); m.clustered && req.repeatable && suggestsPartition(req, reply, err) {
		if err := c.checkMembership(ctx, endpoint, req); err != nil {
			return nil, err
		}
	}
	return reply, err
}

// isCritical holds for a write, and for the check before an object is taken to be gone.
func (req request) isCritical() bool { return !req.repeatable || req.onlyCheck }

// suggestsPartition holds for the replies in which a node that has just been cut off would differ: other nodes are offline, or an id is free.
func suggestsPartition(req request, reply Reply, err error) bool {
	return errors.Is(err, ErrOffline) || err == nil && req.path == "/cluster/nextid" ||
		req.path == "/cluster/resources" && bytes.Contains(reply["data"], []byte(`"offline"`))
}

// checkMembership asks the endpoint anew, and returns why the request is not to go there. Callers that come together share one answer.
func (c *Client) checkMembership(ctx context.Context, endpoint Endpoint, req request) error {
	answer := c.quorum.asking.DoChan(fmt.Sprintf("%s %p %t", endpoint, req.ticket, req.isCritical()), func() (any, error) {
		m, err := c.askMembership(context.WithoutCancel(ctx), endpoint, req)
		if err == nil && c.quorum.note(endpoint, m) {
			c.logf(ctx, slog.LevelInfo, "%s has lost quorum", endpoint)
			c.Forget()
			c.cache.latest.Clear()
		}
		return m, err
	})
	select {
	case <-ctx.Done():
		return fmt.Errorf("%s %s was not sent: %w", req.method, req.path, ctx.Err())
	case result := <-answer:
		if result.Err != nil {
			return notSent(req, result.Err)
		}
		return result.Val.(membership).refuse(endpoint, req)
	}
}

// notSent turns the failure of asking for the membership into that of the request which waited for it.
func notSent(req request, err error) error {
	shared, ok := errors.AsType[*Error](err)
	if !ok {
		return err
	}
	e := *shared
	if e.Is(ErrOutcomeUnknown) || e.Is(ErrUnreachable) {
		e.Method, e.Path, e.kinds, e.transient = req.method, req.path, []error{ErrUnreachable}, e.transient || e.Status != 0
	}
	return &e
}

// refuse returns why a request must not go to an endpoint with this membership, or nil.
func (m membership) refuse(endpoint Endpoint, req request) error {
	if !m.quorate {
		message := endpoint.String() + " has no quorum"
		if len(m.offline) > 0 {
			message += " (it has lost " + strings.Join(m.offline, ", ") + ")"
		}
		return &Error{Message: message, Advice: adviceNoQuorum, kinds: []error{ErrUnreachable}, cause: ErrNoQuorum, endpointDown: true}
	}
	// Proxmox would pass it on, and a node that has lost only corosync would take it.
	if node := nodeIn(req.path); slices.Contains(m.offline, node) {
		return &Error{Method: req.method, Path: req.path, Message: "node " + node + " is offline", Advice: adviceOffline, kinds: []error{ErrUnreachable, ErrOffline}}
	}
	return nil
}

// nodeIn returns the node that a path names, or "".
func nodeIn(path string) (node string) {
	if rest, ok := strings.CutPrefix(path, "/nodes/"); ok {
		node, _, _ = strings.Cut(rest, "/")
	}
	return node
}

// awaitsQuorum reports whether a request failed for want of a quorum that was lost only just now.
func (c *Client) awaitsQuorum(err error) bool {
	_, lostAt := c.quorum.history()
	return errors.Is(err, ErrNoQuorum) && time.Since(lostAt) < min(quorumPatience, c.taskPollTimeout)
}
