package pvesim

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"time"

	"terraform.local/pve/proxmox/internal/pvesim/httpd"
)

// loginDelay is how long PVE holds back a 401.
const loginDelay = 3 * time.Second

// Request is an entry of the request log.
type Request struct {
	// Node is the node whose endpoint received it.
	Node   string
	Method string
	// Path is below /api2/json, unescaped.
	Path string
	// Params are the query and the body. Repeated values are joined with commas.
	Params map[string]string
	// User is the authenticated caller, if any.
	User string
	// Status is 0 until there is a reply, and if none was sent.
	Status int
	Reason string
	// ReplyBytes is the size of the reply's body.
	ReplyBytes int
}

// IsWrite reports whether the request could change anything. A login does not.
func (r Request) IsWrite() bool { return r.Method != http.MethodGet && r.Path != "/access/ticket" }

// String renders the request for a test's failure message.
func (r Request) String() string {
	parts := []string{r.Method, r.Path}
	for _, name := range slices.Sorted(maps.Keys(r.Params)) {
		parts = append(parts, name+"="+r.Params[name])
	}
	return fmt.Sprintf("%s -> %d", strings.Join(parts, " "), r.Status)
}

// Requests returns the log, oldest first.
func (s *Sim) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	requests := make([]Request, len(s.requests))
	for i, entry := range s.requests {
		requests[i] = *entry
	}
	return requests
}

// Writes returns the logged requests that could change something.
func (s *Sim) Writes() []Request {
	return slices.DeleteFunc(s.Requests(), func(r Request) bool { return !r.IsWrite() })
}

// ClearRequests empties the log.
func (s *Sim) ClearRequests() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests, s.peak = nil, 0
}

// PeakRequests is the most requests that were in flight at once since the log was cleared.
func (s *Sim) PeakRequests() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.peak
}

// Transport reaches the simulator in process, with no socket and no TLS. A URL
// that is no node's endpoint goes to the first node.
func (s *Sim) Transport() http.RoundTripper { return clusterTransport{s} }

type clusterTransport struct{ sim *Sim }

func (t clusterTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Body != nil {
		defer func() { _ = req.Body.Close() }()
	}
	node := FirstNode
	for name, endpoint := range t.sim.endpoints {
		if endpoint == "https://"+req.URL.Host {
			node = name
		}
	}
	return nodeTransport{t.sim, node}.RoundTrip(req)
}

type nodeTransport struct {
	sim  *Sim
	node string
}

var (
	errRefused = &net.OpError{Op: "dial", Net: "tcp", Err: syscall.ECONNREFUSED}
	errDropped = io.ErrUnexpectedEOF
	errClosed  = errors.New("the simulator has shut down")
)

func (t nodeTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	s, ctx := t.sim, req.Context()
	if err := ctx.Err(); err != nil {
		return nil, err //nolint:wrapcheck // As net/http does.
	}
	if !s.online(t.node) {
		return nil, errRefused
	}
	call, reply := httpd.Decode(s.cluster, t.node, req)
	entry, fault := s.begin(call)
	defer s.end()
	if err := s.pause(ctx, s.opts.Latency); err != nil {
		return nil, err
	}
	refusal := reply
	reply, err := s.withFault(ctx, fault, func() *httpd.Reply {
		if refusal != nil {
			return refusal
		}
		return s.execute(call)
	})
	if err == nil && reply.Delayed {
		err = s.pause(ctx, s.cluster.Scaled(loginDelay))
	}
	if err == nil && !s.online(t.node) {
		err = errDropped
	}
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	entry.Status, entry.Reason, entry.ReplyBytes = reply.Status, reply.Reason, len(reply.Body)
	return reply.Response(req), nil
}

func (s *Sim) execute(call httpd.Call) (reply *httpd.Reply) {
	s.cluster.Do(func() { reply = httpd.Execute(s.cluster, routers[s.cluster.Version](), call) })
	return reply
}

// begin logs a call and finds the fault that it triggers, if any.
func (s *Sim) begin(call httpd.Call) (*Request, *Injection) {
	entry := &Request{Node: call.Node, Method: call.Method, Path: call.Path, User: call.User, Params: make(map[string]string, len(call.Input))}
	for name, value := range call.Input {
		entry.Params[name] = paramText(value)
	}
	s.mu.Lock()
	s.requests = append(s.requests, entry)
	s.inFlight++
	s.peak = max(s.peak, s.inFlight)
	faults := slices.Clone(s.faults)
	s.mu.Unlock()
	for _, fault := range faults {
		if fault.triggeredBy(*entry) {
			return entry, fault
		}
	}
	return entry, nil
}

func (s *Sim) end() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.inFlight--
}

func paramText(value any) string {
	switch typed := value.(type) {
	case string:
		return typed
	case bool:
		return map[bool]string{true: "1", false: "0"}[typed]
	case []any:
		texts := make([]string, len(typed))
		for i, item := range typed {
			texts[i] = paramText(item)
		}
		return strings.Join(texts, ",")
	}
	return ""
}

func (s *Sim) pause(ctx context.Context, d time.Duration) error {
	if d <= 0 {
		return nil
	}
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err() //nolint:wrapcheck // As net/http does.
	case <-s.cluster.Closed():
		return errClosed
	}
}

func (s *Sim) online(node string) (online bool) {
	s.cluster.Do(func() { online = s.cluster.FindNode(node).Online })
	return online
}
