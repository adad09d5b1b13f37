package harness

import (
	"fmt"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// A Request is one call that the provider made.
type Request struct {
	Method string
	// Path is below /api2/json.
	Path string
	// Params holds the query and the form or JSON body.
	Params url.Values
}

func (r Request) String() string {
	params, _ := url.QueryUnescape(r.Params.Encode())
	return r.Method + " " + r.Path + " " + params
}

func (r Request) matches(pattern *regexp.Regexp) bool {
	return pattern.MatchString(r.Method + " " + r.Path)
}

// Requests are calls in the order of their arrival.
type Requests []Request

func (rs Requests) String() string {
	var text strings.Builder
	for _, r := range rs {
		fmt.Fprintln(&text, r)
	}
	return text.String()
}

func (rs Requests) where(keep func(Request) bool) Requests {
	return slices.DeleteFunc(slices.Clone(rs), func(r Request) bool { return !keep(r) })
}

// Matching returns the requests whose "METHOD path" matches a regular expression, such as `PUT .*/resize`.
func (rs Requests) Matching(pattern string) Requests {
	re := regexp.MustCompile(pattern)
	return rs.where(func(r Request) bool { return r.matches(re) })
}

// Writes returns the requests that could change the server: all but reads, logins and pings of an agent.
func (rs Requests) Writes() Requests {
	return rs.where(func(r Request) bool {
		return r.Method != http.MethodGet && r.Path != "/access/ticket" && !strings.HasSuffix(r.Path, "/agent/ping")
	})
}

// Power returns the power requests for a guest: "start", "shutdown", "stop", "reboot" and so on.
func (rs Requests) Power(id int) []string {
	var verbs []string
	for _, r := range rs.Matching(fmt.Sprintf(`^POST .*/%d/status/`, id)) {
		verbs = append(verbs, path.Base(r.Path))
	}
	return verbs
}

// Requests returns all that the provider has sent in this test. A Result holds those of one run.
func (e *Env) Requests() Requests {
	e.tap.mu.Lock()
	defer e.tap.mu.Unlock()
	return slices.Clone(e.tap.requests)
}

// OnRequest calls a function before each later request whose "METHOD path" matches a regular expression reaches the
// server. It runs on another goroutine, so it must not end the test.
func (e *Env) OnRequest(pattern string, do func(Request)) {
	re := regexp.MustCompile(pattern)
	e.tap.addHook(func(r Request) bool {
		if r.matches(re) {
			do(r)
		}
		return true
	})
}

// A Gate keeps one request from the server, so that a test can act at an exact point of an apply.
type Gate struct {
	e       *Env
	arrived chan Request
	verdict chan bool
}

// Hold stops the next request whose "METHOD path" matches a regular expression.
func (e *Env) Hold(pattern string) *Gate {
	re := regexp.MustCompile(pattern)
	return e.HoldIf(func(r Request) bool { return r.matches(re) })
}

// HoldIf stops the next request that a function picks.
func (e *Env) HoldIf(picks func(Request) bool) *Gate {
	g := &Gate{e, make(chan Request, 1), make(chan bool, 1)}
	var taken sync.Mutex
	e.tap.addHook(func(r Request) bool {
		if !picks(r) || !taken.TryLock() {
			return true
		}
		g.arrived <- r
		select {
		case forward := <-g.verdict:
			return forward
		case <-e.t.Context().Done():
			return false
		}
	})
	return g
}

// Wait returns the request once it is held, and fails if the process ends without sending it.
func (g *Gate) Wait(p *Process) Request {
	g.e.t.Helper()
	r, held := g.WaitOrEnd(p)
	if !held {
		p.Wait().fatalf("the request to be held never came")
	}
	return r
}

// WaitOrEnd is Wait for a request that may never come.
func (g *Gate) WaitOrEnd(p *Process) (r Request, held bool) {
	select {
	case r = <-g.arrived:
		return r, true
	case <-p.done:
		return r, false
	}
}

// AwaitQuiet waits until the server has done all that a killed run had sent.
func (e *Env) AwaitQuiet() {
	e.t.Helper()
	e.Eventually("the end of the provider's connections", func() bool { return e.tap.open.Load() == 0 })
	e.Sim().Settle()
}

// Release lets the request go on to the server.
func (g *Gate) Release() { g.verdict <- true }

// Drop closes the request's connection, and the server never sees it.
func (g *Gate) Drop() { g.verdict <- false }
