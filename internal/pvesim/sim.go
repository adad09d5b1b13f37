// Package pvesim simulates the API of a Proxmox VE cluster, traps included.
//
// Start serves one over HTTPS for a test. New makes one without a socket, to be
// reached through Transport. The methods of Sim look behind the API: they read
// the request log, mark volumes, change things out of band and inject faults.
package pvesim

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"sync"

	"terraform.local/pve/proxmox/internal/pvesim/access"
	"terraform.local/pve/proxmox/internal/pvesim/ceph"
	"terraform.local/pve/proxmox/internal/pvesim/certificate"
	"terraform.local/pve/proxmox/internal/pvesim/content"
	"terraform.local/pve/proxmox/internal/pvesim/core"
	"terraform.local/pve/proxmox/internal/pvesim/disk"
	"terraform.local/pve/proxmox/internal/pvesim/firewall"
	"terraform.local/pve/proxmox/internal/pvesim/ha"
	"terraform.local/pve/proxmox/internal/pvesim/host"
	"terraform.local/pve/proxmox/internal/pvesim/httpd"
	"terraform.local/pve/proxmox/internal/pvesim/job"
	"terraform.local/pve/proxmox/internal/pvesim/lxc"
	"terraform.local/pve/proxmox/internal/pvesim/mapping"
	"terraform.local/pve/proxmox/internal/pvesim/metric"
	"terraform.local/pve/proxmox/internal/pvesim/network"
	"terraform.local/pve/proxmox/internal/pvesim/nodes"
	"terraform.local/pve/proxmox/internal/pvesim/notification"
	"terraform.local/pve/proxmox/internal/pvesim/qemu"
	"terraform.local/pve/proxmox/internal/pvesim/sdn"
	"terraform.local/pve/proxmox/internal/pvesim/storagedef"
	"terraform.local/pve/proxmox/internal/pvesim/vzdump"
)

// areas are the parts of the API.
var areas = []core.Area{
	access.Area, nodes.Area, content.Area, ha.Area, qemu.Area, lxc.Area,
	storagedef.Area, network.Area, sdn.Area, firewall.Area, job.Area, mapping.Area,
	host.Area, certificate.Area, notification.Area, metric.Area, disk.Area, ceph.Area, vzdump.Area,
}

var routers = map[core.Version]func() *core.Router{core.PVE8: lazyRouter(core.PVE8), core.PVE9: lazyRouter(core.PVE9)}

func lazyRouter(version core.Version) func() *core.Router {
	return sync.OnceValue(func() *core.Router {
		router := &core.Router{Version: version}
		for _, area := range areas {
			if area.Routes != nil {
				area.Routes(router)
			}
		}
		return router
	})
}

// Sim is a simulated cluster. Its methods are safe for concurrent use.
type Sim struct {
	cluster *core.Cluster
	opts    Options
	// endpoints maps each node to its URL. It is fixed once Listen has returned.
	endpoints map[string]string
	servers   sync.WaitGroup

	mu       sync.Mutex
	requests []*Request
	faults   []*Injection
	inFlight int
	peak     int
}

// New returns a cluster in the fixture's state that does not listen yet.
func New(opts Options) (*Sim, error) {
	version := cmp.Or(core.Version(opts.Version), core.PVE9)
	if routers[version] == nil {
		return nil, fmt.Errorf("PVE %d is not simulated: choose 8 or 9", opts.Version)
	}
	const mostNodes = 32
	if opts.Nodes < 0 || opts.Nodes > mostNodes {
		return nil, fmt.Errorf("a cluster cannot have %d nodes: choose 1 to %d", opts.Nodes, mostNodes)
	}
	c := core.NewCluster(version, opts.timing())
	c.SnippetDir, c.Fingerprint = opts.SnippetDir, httpd.ProcessIdentity().Fingerprint
	if err := addFixture(c, opts); err != nil {
		return nil, err
	}
	s := &Sim{cluster: c, opts: opts, endpoints: map[string]string{}}
	for _, node := range c.Nodes {
		s.endpoints[node.Name] = "https://" + node.Name + ".invalid:8006"
	}
	c.Do(func() {
		for _, area := range areas {
			if area.Setup != nil {
				area.Setup(c)
			}
		}
	})
	return s, nil
}

// TB is what the simulator needs of a test.
type TB interface {
	Helper()
	Cleanup(fn func())
	Fatalf(format string, args ...any)
}

// InProcess returns a cluster for use through Transport, and closes it when the test ends.
func InProcess(t TB, opts Options) *Sim {
	t.Helper()
	s, err := New(opts)
	if err != nil {
		t.Fatalf("starting the simulator: %v", err)
	}
	t.Cleanup(s.Close)
	return s
}

// Start serves a cluster on loopback ports until the test ends.
func Start(t TB, opts Options) *Sim {
	t.Helper()
	s := InProcess(t, opts)
	if err := s.Listen("127.0.0.1:0"); err != nil {
		t.Fatalf("starting the simulator: %v", err)
	}
	return s
}

// Listen serves the first node at address, and each further node on a free
// port of the same host. Call it once, before any request.
func (s *Sim) Listen(address string) error {
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		return fmt.Errorf("%q is not host:port: %w", address, err)
	}
	ctx, stop := context.WithCancel(context.Background())
	s.servers.Go(func() {
		<-s.cluster.Closed()
		stop()
	})
	for _, node := range s.cluster.Nodes {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
		if err != nil {
			return fmt.Errorf("listening for node %s: %w", node.Name, err)
		}
		s.endpoints[node.Name] = "https://" + reachable(listener.Addr())
		gate := &nodeListener{Listener: listener, online: func() bool { return s.online(node.Name) }}
		s.servers.Go(func() { httpd.Serve(ctx, gate, nodeTransport{s, node.Name}) })
		address = net.JoinHostPort(host, "0")
	}
	return nil
}

// reachable turns a wildcard address into one that a client can dial.
func reachable(address net.Addr) string {
	host, port, _ := net.SplitHostPort(address.String())
	if net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	return net.JoinHostPort(host, port)
}

// nodeListener hangs up on callers, before any handshake, while its node is offline.
type nodeListener struct {
	net.Listener
	online func() bool
}

func (l *nodeListener) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil || l.online() {
			return conn, err //nolint:wrapcheck // A listener passes its errors on.
		}
		_ = conn.Close()
	}
}

// Close stops serving, interrupts all tasks and waits for them.
func (s *Sim) Close() {
	s.cluster.Close()
	s.servers.Wait()
}

// Endpoint is the first node's URL, without a path. Before Listen only Transport can reach it.
func (s *Sim) Endpoint() string { return s.NodeEndpoint(FirstNode) }

// NodeEndpoint is the URL of a node, or "" if there is none of that name.
func (s *Sim) NodeEndpoint(node string) string { return s.endpoints[node] }

// Nodes returns the nodes' names.
func (s *Sim) Nodes() []string {
	names := make([]string, len(s.cluster.Nodes))
	for i, node := range s.cluster.Nodes {
		names[i] = node.Name
	}
	return names
}

// CACertificate is the authority that signed the nodes' certificate, as PEM.
func (s *Sim) CACertificate() string { return httpd.ProcessIdentity().CA }

// Fingerprint is the SHA-256 of the nodes' certificate, as "AB:CD:...".
func (s *Sim) Fingerprint() string { return s.cluster.Fingerprint }
