package pve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"regexp"
	"strings"
	"sync/atomic"
	"time"
)

const (
	// A transient fault gets retryRounds tries at each endpoint, but no new
	// round starts after retryWindow.
	retryRounds = 4
	retryWindow = 10 * time.Second

	maxReplySize = 256 << 20
)

// An empty or dotted segment would address another object than the one meant.
var badPath = regexp.MustCompile(`^[^/]|/\.{0,2}(/|$)`)

type request struct {
	method, path string
	params       Params
	upload       *uploadBody
	ticket       *ticket
	repeatable   bool // running it twice does no harm
	onlyCheck    bool // it ends with the check for quorum
	// trueWithoutQuorum says that the reply is the node's own knowledge.
	trueWithoutQuorum bool
}

// send authenticates a request and delivers it.
func (c *Client) send(ctx context.Context, req request) (Reply, error) {
	if c.disabled != nil {
		return nil, c.disabled
	}
	if badPath.MatchString(req.path) {
		return nil, fmt.Errorf("%s %s: a name in this path is empty or only dots", req.method, req.path)
	}
	if !req.repeatable {
		// Also after a failure, which can follow a partial write.
		defer c.cache.drop(changedBy(req.path))
		defer c.readings.dropWritten(req.path)
	}
	var err error
	if req.ticket, err = c.currentTicket(ctx, nil); err != nil {
		return nil, err
	}
	reply, err := c.deliver(ctx, req)
	if req.upload != nil {
		err = c.explainHangUp(ctx, req, err)
	}
	if req.ticket == nil || !errors.Is(err, ErrUnauthenticated) {
		return reply, err
	}
	// A 401 comes before the handler runs, so even a write can be sent again.
	if req.ticket, err = c.currentTicket(ctx, req.ticket); err != nil {
		return nil, err
	}
	return c.deliver(ctx, req)
}

// deliver sends a request until it is answered, for as long as that is safe.
func (c *Client) deliver(ctx context.Context, req request) (Reply, error) {
	pause := newBackoff(50*time.Millisecond, 3, time.Second)
	start := time.Now()
	for round := 1; ; round++ {
		reply, err := c.tryEndpoints(ctx, req)
		again := mayResend(req, err) && round < retryRounds && time.Since(start) <= retryWindow
		if !again && !c.awaitsQuorum(err) && !c.restarts.excuse(err, start) {
			return reply, err
		}
		if sleep(ctx, pause.NextBackOff()) != nil {
			return nil, fmt.Errorf("%w: %w", ctx.Err(), err)
		}
	}
}

// tryEndpoints goes once through the endpoints, from the one in use, until one
// answers. That one stays in use.
func (c *Client) tryEndpoints(ctx context.Context, req request) (Reply, error) {
	count := int32(len(c.endpoints))
	first := c.current.Load()
	var down *Error
	for n := range count {
		i := (first + n) % count
		reply, err := c.attemptWithQuorum(ctx, c.endpoints[i], req)
		e, _ := errors.AsType[*Error](err)
		if e == nil || !e.endpointDown {
			return reply, err
		}
		c.current.CompareAndSwap(i, (i+1)%count)
		if !req.repeatable && !e.Is(ErrUnreachable) {
			return nil, err
		}
		if down == nil {
			down = e
		} else {
			down.Message += "; " + e.Message
			down.cause = errors.Join(down.cause, e.cause)
			if errors.Is(e, ErrNoQuorum) {
				down.Advice = e.Advice
			}
		}
	}
	return nil, down
}

// mayResend holds for a transient fault, unless a write may have run.
func mayResend(req request, err error) bool {
	if errors.Is(err, ErrNoWorker) {
		return req.upload == nil && !locksBeforeItsTask.MatchString(req.path)
	}
	e, ok := errors.AsType[*Error](err)
	return ok && (e.transient && (req.repeatable || !e.Is(ErrOutcomeUnknown)) || req.repeatable && volumeJustFreed.MatchString(e.Message))
}

// volumeJustFreed fails the list of a whole storage, if anyone frees a volume while Proxmox reads them one by one.
var volumeJustFreed = regexp.MustCompile(`^qemu-img: Could not open .*No such file or directory`)

// attempt sends a request once.
func (c *Client) attempt(ctx context.Context, endpoint Endpoint, req request) (Reply, error) {
	release, err := c.limits.acquire(ctx, req)
	if err != nil {
		return nil, fmt.Errorf("%s %s was not sent: %w", req.method, req.path, err)
	}
	defer release()

	var connecting atomic.Bool
	attemptCtx := httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GetConn: func(string) { connecting.Store(true) },
		GotConn: func(httptrace.GotConnInfo) { connecting.Store(false) },
	})
	if req.upload == nil {
		var cancel context.CancelFunc
		attemptCtx, cancel = context.WithTimeout(attemptCtx, c.timeout)
		defer cancel()
	}
	httpReq, err := c.build(attemptCtx, endpoint, req)
	if err != nil {
		return nil, err
	}

	start := time.Now()
	resp, body, err := c.exchange(httpReq) //nolint:bodyclose // exchange has read and closed it.
	took := time.Since(start).Round(time.Millisecond)
	var failure *Error
	if err != nil {
		c.logf(ctx, slog.LevelDebug, "%s %s: no reply from %s after %s", req.method, req.path, endpoint, took)
		failure = connectionError(ctx, endpoint, err, connecting.Load() || neverSent(err))
	} else {
		c.logf(ctx, slog.LevelDebug, "%s %s: %d in %s", req.method, req.path, resp.StatusCode, took)
		var reply Reply
		if reply, failure = readReply(endpoint, resp, body); failure == nil {
			return reply, nil
		}
	}
	failure.Method, failure.Path = req.method, req.path
	if failure.Is(ErrUnauthenticated) {
		failure.Advice = c.login.advice()
	} else if failure.Is(ErrOutcomeUnknown) && req.repeatable && failure.Advice == adviceUnknown {
		failure.Advice = adviceUnreachable
	}
	if node := nodeIn(req.path); node != "" && failure.Status >= statusProxyBroken && req.repeatable && !failure.Is(errNodeDistrusted) {
		failure.Message, failure.Advice = "node "+node+" does not answer: "+failure.Message, "The node is overloaded, or has only just gone down."
		failure.kinds = append(failure.kinds, ErrUnreachable) // For a read, that is as good as never sent.
	}
	failure.redact(c.secretsOf(req))
	return nil, failure
}

// exchange uses the transport directly, so that no redirect is followed: that
// would repeat a write, or hand the credentials to a gateway's login page.
func (c *Client) exchange(req *http.Request) (*http.Response, []byte, error) {
	resp, err := c.transport.RoundTrip(req)
	if err != nil {
		return nil, nil, err
	}
	defer func() { _ = resp.Body.Close() }()
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxReplySize))
	return resp, body, err
}

func (c *Client) build(ctx context.Context, endpoint Endpoint, req request) (*http.Request, error) {
	target := endpoint.String() + apiRoot + withUserIDAsStored(req.path)
	header := c.header.Clone()
	var body io.Reader
	switch form := url.Values(req.params).Encode(); {
	case form == "" || req.upload != nil:
	case req.method == http.MethodGet || req.method == http.MethodDelete:
		target += "?" + form
	default:
		body = strings.NewReader(form)
		header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	httpReq, err := http.NewRequestWithContext(ctx, req.method, target, body)
	if err != nil {
		// The cause would quote the query, which can hold a secret.
		return nil, fmt.Errorf("%s %q is not a valid request", req.method, req.path)
	}
	c.login.sign(header, req.ticket)
	httpReq.Header = header
	httpReq.Host = cmp.Or(header.Get("Host"), httpReq.Host)
	if req.upload != nil {
		return httpReq, req.upload.attach(httpReq)
	}
	return httpReq, nil
}

// neverSent recognises the failures that come before the first byte.
func neverSent(err error) bool {
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" {
		return true
	}
	// net/http does not export this one. The connection was closed before the
	// request was assigned to it.
	return strings.Contains(err.Error(), "http: server closed idle connection")
}

// connectionError describes a request that got no complete reply.
func connectionError(ctx context.Context, endpoint Endpoint, err error, unsent bool) *Error {
	if cert := certificateError(err); cert != nil {
		return &Error{Message: fmt.Sprintf("%s: %v", endpoint, cert), cause: cert, kinds: []error{ErrUnreachable}, endpointDown: true}
	}
	e := &Error{Message: fmt.Sprintf("no reply from %s: %v", endpoint, err), Advice: adviceUnknown, kinds: []error{ErrOutcomeUnknown}}
	if unsent {
		e = &Error{Message: fmt.Sprintf("cannot connect to %s: %v", endpoint, err), Advice: adviceUnreachable, kinds: []error{ErrUnreachable}}
	}
	// Only the caller's own deadline may pass for one, not that of an attempt.
	e.cause = ctx.Err()
	e.transient, e.endpointDown = e.cause == nil, e.cause == nil
	return e
}

// locksBeforeItsTask matches the calls that create a locked guest before they start their task.
var locksBeforeItsTask = regexp.MustCompile(`^/nodes/[^/]+/(qemu|lxc|lxc/\d+/clone)$`)
