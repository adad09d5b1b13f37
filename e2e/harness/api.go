package harness

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"
)

const apiRoot = "/api2/json"

// A server is where a Proxmox API is, and how to trust it and log in.
type server struct {
	host  string // with its port
	tls   *tls.Config
	token string
}

// An API makes plain calls. It shares no code with the provider's client, so it cannot share its mistakes.
// Paths are below /api2/json, parameters are "key=value", and a call that starts a task waits for its end.
type API struct {
	t      *testing.T
	client *http.Client
	base   string
	login  http.Header
}

func newAPI(t *testing.T, s server) *API {
	// Proxmox closes a connection that is idle for five seconds.
	transport := &http.Transport{TLSClientConfig: s.tls, IdleConnTimeout: 2 * time.Second}
	t.Cleanup(transport.CloseIdleConnections)
	return &API{t, &http.Client{Transport: transport}, "https://" + s.host + apiRoot, http.Header{"Authorization": {"PVEAPIToken=" + s.token}}}
}

// As returns an API that is logged in with a password.
func (a *API) As(user, password string) *API {
	a.t.Helper()
	as := &API{a.t, a.client, a.base, http.Header{}}
	reply := as.Post("/access/ticket", "username="+user, "password="+password)
	as.login.Set("Cookie", "PVEAuthCookie="+reply.Get("ticket"))
	as.login.Set("CSRFPreventionToken", reply.Get("CSRFPreventionToken"))
	return as
}

// Get makes a GET request, which must succeed, and returns its data.
func (a *API) Get(path string, params ...string) Value {
	a.t.Helper()
	return a.must(http.MethodGet, path, params)
}

// Post makes a POST request, which must succeed, and returns its data.
func (a *API) Post(path string, params ...string) Value {
	a.t.Helper()
	return a.must(http.MethodPost, path, params)
}

// Put makes a PUT request, which must succeed, and returns its data.
func (a *API) Put(path string, params ...string) Value {
	a.t.Helper()
	return a.must(http.MethodPut, path, params)
}

// Delete makes a DELETE request, which must succeed, and returns its data.
func (a *API) Delete(path string, params ...string) Value {
	a.t.Helper()
	return a.must(http.MethodDelete, path, params)
}

func (a *API) must(method, path string, params []string) Value {
	a.t.Helper()
	data, err := a.Try(method, path, params...)
	if err != nil {
		a.t.Fatal(err)
	}
	return data
}

// undone matches the failures of a busy node after which nothing was done. Proxmox's
// clean-up after a restart can hold a guest's lock for 30 seconds, and each try waits for 10.
var undone = regexp.MustCompile(`can't lock file '[^']*' - got timeout|got no worker upid`)

// disturbedRead matches a read that met a worker which was retiring, or a volume which another test was freeing.
var disturbedRead = regexp.MustCompile(`: 596 |Could not open '[^']*': No such file`)

const busyTries = 5

// Try makes a request, and returns its failure or that of its task. It repeats one that found the node busy.
func (a *API) Try(method, path string, params ...string) (Value, error) {
	a.t.Helper()
	for try := 1; ; try++ {
		data, err := a.once(method, path, params)
		if err == nil || try == busyTries {
			return data, err
		}
		if !undone.MatchString(err.Error()) && (method != http.MethodGet || !disturbedRead.MatchString(err.Error())) {
			return data, err
		}
	}
}

func (a *API) once(method, path string, params []string) (Value, error) {
	a.t.Helper()
	data, err := a.send(method, path, params)
	if upid := data.String(); err == nil && strings.HasPrefix(upid, "UPID:") {
		err = a.awaitTask(upid)
	}
	if err != nil {
		return data, fmt.Errorf("%s %s: %w", method, path, err)
	}
	return data, nil
}

func (a *API) send(method, path string, params []string) (Value, error) {
	a.t.Helper()
	form := url.Values{}
	for _, param := range params {
		key, value, _ := strings.Cut(param, "=")
		form.Add(key, value)
	}
	target, body := a.base+path, form.Encode()
	if body != "" && (method == http.MethodGet || method == http.MethodDelete) {
		target, body = target+"?"+body, ""
	}
	req, err := http.NewRequest(method, target, strings.NewReader(body))
	if err != nil {
		return Value{}, err
	}
	req.Header = a.login.Clone()
	if body != "" {
		req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	resp, err := a.client.Do(req)
	if err != nil {
		return Value{}, err
	}
	defer resp.Body.Close()
	reply, err := io.ReadAll(resp.Body)
	if err != nil {
		return Value{}, err
	}
	if resp.StatusCode != http.StatusOK {
		var body any
		if json.Unmarshal(reply, &body) == nil {
			reply, _ = json.Marshal(body) // Proxmox's keys come in any order, and these are sorted.
		}
		return Value{}, fmt.Errorf("%s %s", resp.Status, reply)
	}
	return decodeValue(a.t, path, reply).At("data"), nil
}

func (a *API) awaitTask(upid string) error {
	a.t.Helper()
	path := "/nodes/" + strings.Split(upid, ":")[1] + "/tasks/" + url.PathEscape(upid) + "/status"
	var exit string
	eventually(a.t, "the end of "+upid, func() bool {
		exit = a.Get(path).Get("exitstatus")
		return exit != ""
	})
	if exit != "OK" && !strings.HasPrefix(exit, "WARNINGS") {
		return fmt.Errorf("task failed: %s", exit)
	}
	return nil
}

// Eventually waits until a condition holds. Its limit is generous, so that no test depends on a fast machine.
func (e *Env) Eventually(what string, holds func() bool) {
	e.t.Helper()
	eventually(e.t, what, holds)
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	deadline := time.Now().Add(5 * time.Minute)
	for pause := 2 * time.Millisecond; !holds(); pause = min(2*pause, time.Second) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
		time.Sleep(pause)
	}
}
