package pve_test

import (
	"encoding/json"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"sync"
	"testing"

	"terraform.local/pve/proxmox/internal/pve"
)

const (
	tokenSecret = "0f1e2d3c-aaaa-4bbb-8ccc-0123456789ab"
	token       = "tf@pve!ci=" + tokenSecret
	taskID      = "UPID:pve2:0000ABCD:00123456:65000000:qmclone:9000:tf@pve!ci:"
)

// answer is a scripted reply, or with err a failure of the connection.
type answer struct {
	status       int
	reason, body string
	err          error
}

func data(text string) answer { return answer{status: 200, body: `{"data":` + text + `}`} }

func refusal(status int, message string) answer {
	quoted, _ := json.Marshal(message + "\n")
	return answer{status: status, body: `{"data":null,"message":` + string(quoted) + `}`}
}

var (
	refusedConnection = answer{err: &net.OpError{Op: "dial", Err: errors.New("connection refused")}}
	droppedConnection = answer{err: io.ErrUnexpectedEOF}
)

// fake is a transport that answers from a function, and so works in virtual time.
type fake struct {
	respond func(*http.Request) answer

	mu   sync.Mutex
	seen []string
}

// script gives the answers in order, and the last one ever after.
func script(answers ...answer) *fake {
	f := &fake{}
	f.respond = func(*http.Request) answer { return answers[min(f.count(""), len(answers))-1] }
	return f
}

func (f *fake) RoundTrip(r *http.Request) (*http.Response, error) {
	f.mu.Lock()
	f.seen = append(f.seen, r.Method+" "+r.URL.String())
	f.mu.Unlock()
	a := f.respond(r)
	if a.err != nil {
		return nil, a.err
	}
	return &http.Response{StatusCode: a.status, Status: a.reason, Body: io.NopCloser(strings.NewReader(a.body))}, nil
}

// count returns how many requests had part in their method and URL.
func (f *fake) count(part string) (n int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, request := range f.seen {
		if strings.Contains(request, part) {
			n++
		}
	}
	return n
}

func (f *fake) client(t *testing.T, edits ...func(*pve.Config)) *pve.Client {
	t.Helper()
	cfg := pve.Config{Endpoint: "a.test", APIToken: token, Transport: f, IgnoreQuorum: true}
	for _, edit := range edits {
		edit(&cfg)
	}
	return newClient(t, cfg)
}

func newClient(t *testing.T, cfg pve.Config) *pve.Client {
	t.Helper()
	c, err := pve.New(cfg)
	must(t, err)
	return c
}

// serve runs handler behind real TLS.
func serve(t *testing.T, handler http.HandlerFunc) (*httptest.Server, pve.Config) {
	server := httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	return server, pve.Config{Endpoint: server.URL, APIToken: token, Insecure: true, IgnoreQuorum: true}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func wantError(t *testing.T, err, kind error, parts ...string) {
	t.Helper()
	if err == nil || kind != nil && !errors.Is(err, kind) {
		t.Fatalf("got error %v, want %v", err, kind)
	}
	for _, part := range parts {
		if text := err.Error() + "\n" + pve.Advice(err); !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}
