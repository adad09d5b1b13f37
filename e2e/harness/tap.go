package harness

import (
	"bufio"
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// A tap stands between the provider and the server and notes each request, the same way for the simulator and a
// cluster. It passes replies on byte for byte, because net/http would drop the error text in Proxmox's status lines.
type tap struct {
	t        *testing.T
	listener net.Listener
	server   server
	// open counts the connections that are being served.
	open atomic.Int32

	mu       sync.Mutex
	requests Requests
	hooks    []hook
}

// A hook sees a request before the server does, and says whether to forward it.
type hook func(Request) bool

var tapCertificate = sync.OnceValues(func() (tls.Certificate, error) {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return tls.Certificate{}, err
	}
	template := &x509.Certificate{NotAfter: time.Now().AddDate(0, 0, 1)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: private}, err
})

func startTap(t *testing.T, s server) *tap {
	t.Helper()
	certificate, err := tapCertificate()
	if err != nil {
		t.Fatal(err)
	}
	listener, err := tls.Listen("tcp", "127.0.0.1:0", &tls.Config{Certificates: []tls.Certificate{certificate}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	p := &tap{t: t, listener: listener, server: s}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go p.relay(client)
		}
	}()
	return p
}

func (p *tap) url() string { return "https://" + p.listener.Addr().String() }

func (p *tap) addHook(h hook) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.hooks = append(p.hooks, h)
}

// relay serves one connection. Whatever goes wrong, the provider sees it closed, as it would without the tap.
func (p *tap) relay(client net.Conn) {
	p.open.Add(1)
	defer p.open.Add(-1)
	upstream, err := tls.Dial("tcp", p.server.host, p.server.tls)
	if err != nil {
		client.Close()
		return
	}
	go func() {
		defer upstream.Close()
		defer client.Close()
		_, _ = io.Copy(client, upstream)
	}()

	for in := bufio.NewReader(client); ; {
		req, err := http.ReadRequest(in)
		if err != nil || !p.note(req) {
			upstream.Close()
			return
		}
		req.Host = p.server.host
		if req.Write(upstream) != nil {
			// The server may have refused an upload early: its reply is still on the way back.
			_ = upstream.CloseWrite()
			return
		}
	}
}

// note records a request and runs the hooks, and reports whether to forward it.
func (p *tap) note(req *http.Request) bool {
	r := Request{req.Method, strings.TrimPrefix(req.URL.Path, apiRoot), req.URL.Query()}
	if kind := req.Header.Get("Content-Type"); req.ContentLength > 0 && !strings.HasPrefix(kind, "multipart/") {
		body, err := io.ReadAll(req.Body)
		if err != nil {
			return false
		}
		req.Body = io.NopCloser(bytes.NewReader(body))
		maps.Copy(r.Params, p.bodyParams(kind, body))
	}
	p.mu.Lock()
	p.requests = append(p.requests, r)
	hooks := slices.Clone(p.hooks)
	p.mu.Unlock()
	return !slices.ContainsFunc(hooks, func(h hook) bool { return !h(r) })
}

func (p *tap) bodyParams(kind string, body []byte) url.Values {
	if !strings.HasPrefix(kind, "application/json") {
		params, _ := url.ParseQuery(string(body)) // the server is the judge of a bad one
		return params
	}
	params := url.Values{}
	object := decodeValue(p.t, "request", body)
	for _, key := range object.Keys("") {
		params.Set(key, object.Get(key))
	}
	return params
}
