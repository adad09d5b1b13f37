// Package pve is a thin client of the Proxmox VE API: logins, TLS, typed
// errors, safe retries, tasks and a cached view of the cluster.
package pve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/net/http/httpguts"
)

// Config says how to reach a cluster and log in to it.
type Config struct {
	// Endpoint is a node's address, in any spelling that ParseEndpoint takes.
	Endpoint string
	// FallbackEndpoints are other nodes, used while Endpoint is down or has no quorum.
	FallbackEndpoints []string
	// IgnoreQuorum sends requests to a node without asking whether it has quorum. Its answers may then be old.
	IgnoreQuorum bool
	// ClientAddress is the address that the node sees the requests come from. It may be empty.
	ClientAddress string

	// APIToken is "user@realm!name=secret". It wins over Username.
	APIToken string
	// Username, Password and, with a second factor, OTP make a ticket login.
	Username, Password, OTP string

	// CACertificate is PEM text, or the path of a PEM file.
	CACertificate string
	// Fingerprint is the certificate's SHA-256, or several joined by commas.
	Fingerprint string
	// Insecure turns certificate checks off, unless one of those two is set.
	Insecure bool

	// Headers are added to every request, for access gateways.
	Headers map[string]string
	// UserAgent names the program in the server's access log.
	UserAgent string
	// MaxRequests limits the requests in flight. Zero limits only those that
	// can tie up an API worker, to three for each node.
	MaxRequests int
	// RequestTimeout bounds one request other than an upload. Zero is 90 s.
	RequestTimeout time.Duration
	// TaskPollTimeout is how long Wait keeps asking about a task while it gets
	// no answer. Zero is two minutes.
	TaskPollTimeout time.Duration

	// Transport replaces the network, and with it the TLS and proxy settings.
	Transport http.RoundTripper
	// Log receives a line for each request and for the progress of tasks.
	Log Logger
}

// Logger receives log lines. They never hold parameters or credentials.
type Logger func(ctx context.Context, level slog.Level, message string)

// Client talks to one cluster. It is safe for concurrent use.
type Client struct {
	transport       http.RoundTripper
	trust           Trust
	restarts        restarts
	endpoints       []Endpoint
	current         atomic.Int32 // index of the endpoint in use
	address         netip.Addr
	header          http.Header
	secrets         []string
	login           *login
	limits          *limits
	timeout         time.Duration
	taskPollTimeout time.Duration
	logger          Logger
	cache           cache
	readings        readings
	nodeWatches     sync.Map // of *nodeWatch, by node
	quorum          quorumWatch
	ignoresQuorum   bool
	disabled        error
}

// New checks the configuration and returns a client. It makes no request.
// Its errors are of type *ConfigError.
func New(cfg Config) (*Client, error) {
	endpoints, err := parseEndpoints(cfg)
	if err != nil {
		return nil, err
	}
	login, err := newLogin(cfg)
	if err != nil {
		return nil, err
	}
	if cfg.MaxRequests < 0 {
		return nil, &ConfigError{"max_requests", errors.New("it must be 1 or more")}
	}
	c := &Client{
		transport:       cfg.Transport,
		trust:           Trust{Any: true},
		endpoints:       endpoints,
		header:          http.Header{"Accept": {"application/json"}, "User-Agent": {cmp.Or(cfg.UserAgent, "terraform-provider-proxmox")}},
		secrets:         []string{cfg.Password, cfg.OTP, login.tokenSecret},
		login:           login,
		limits:          newLimits(cfg.MaxRequests),
		timeout:         cmp.Or(cfg.RequestTimeout, 90*time.Second),
		taskPollTimeout: cmp.Or(cfg.TaskPollTimeout, 2*time.Minute),
		logger:          cfg.Log,
		quorum:          quorumWatch{last: map[Endpoint]membership{}},
		ignoresQuorum:   cfg.IgnoreQuorum,
	}
	if c.address, err = parseClientAddress(cfg.ClientAddress); err != nil {
		return nil, &ConfigError{"client_address", err}
	}
	if err := c.addHeaders(cfg.Headers); err != nil {
		return nil, &ConfigError{"headers", err}
	}
	if c.transport == nil {
		if c.trust, err = newTrust(cfg); err != nil {
			return nil, err
		}
		c.transport = newTransport(c.trust)
	}
	return c, nil
}

// Disabled returns a client whose every request fails with reason.
func Disabled(reason error) *Client {
	return &Client{disabled: reason, login: &login{}, endpoints: []Endpoint{{}}}
}

func (c *Client) addHeaders(headers map[string]string) error {
	for name, value := range headers {
		switch {
		case !httpguts.ValidHeaderFieldName(name):
			// The name is not quoted: a misplaced value may be a secret.
			return errors.New("a header's name is empty or holds a space or a separator")
		case !httpguts.ValidHeaderFieldValue(value):
			return fmt.Errorf("the value of %s holds a line break or a control character", name)
		case strings.EqualFold(name, "Authorization") && c.login.token != "":
			return errors.New("the API token needs the Authorization header; have the gateway read another one, or log in with username and password")
		case strings.HasSuffix(strings.ToLower(name), "idempotency-key"):
			return fmt.Errorf("%s would let writes be sent twice, which Proxmox does not guard against; remove it", name)
		}
		c.header.Set(name, value)
		if !strings.EqualFold(name, "Host") {
			c.secrets = append(c.secrets, value)
		}
	}
	return nil
}

// Endpoint returns the endpoint that requests go to now.
func (c *Client) Endpoint() Endpoint { return c.endpoints[c.current.Load()] }

// Identity returns who the client acts as: "user@realm" or "user@realm!token".
func (c *Client) Identity() string { return c.login.identity }

// IsRoot reports whether the client may use root-only options. That takes a
// ticket of root@pam: its tokens do not count.
func (c *Client) IsRoot() bool { return c.login.identity == "root@pam" }

// Get reads path and decodes the reply's data into out, unless out is nil.
func (c *Client) Get(ctx context.Context, path string, params Params, out any) error {
	return c.decode(ctx, http.MethodGet, path, params, out)
}

// Post sends a POST and decodes the reply's data into out, unless out is nil.
func (c *Client) Post(ctx context.Context, path string, params Params, out any) error {
	return c.decode(ctx, http.MethodPost, path, params, out)
}

// Put sends a PUT and decodes the reply's data into out, unless out is nil.
func (c *Client) Put(ctx context.Context, path string, params Params, out any) error {
	return c.decode(ctx, http.MethodPut, path, params, out)
}

// Delete sends a DELETE and decodes the reply's data into out, unless out is nil.
func (c *Client) Delete(ctx context.Context, path string, params Params, out any) error {
	return c.decode(ctx, http.MethodDelete, path, params, out)
}

// Do sends a request and returns the whole reply, for the calls that put
// fields such as "changes" or "total" beside "data".
func (c *Client) Do(ctx context.Context, method, path string, params Params) (Reply, error) {
	return c.send(ctx, request{method: method, path: path, params: params, repeatable: method == http.MethodGet})
}

func (c *Client) decode(ctx context.Context, method, path string, params Params, out any) error {
	reply, err := c.Do(ctx, method, path, params)
	if err != nil || out == nil {
		return err
	}
	if err := reply.Decode("data", out); err != nil {
		return fmt.Errorf("%s %s: %w", method, path, err)
	}
	return nil
}

func (c *Client) logf(ctx context.Context, level slog.Level, format string, args ...any) {
	if c.logger != nil {
		c.logger(ctx, level, fmt.Sprintf(format, args...))
	}
}
