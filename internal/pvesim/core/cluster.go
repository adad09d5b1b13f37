// Package core is the state of a simulated cluster and the services that every
// part of its API needs: routes, permissions, tasks, locks, guests and volumes.
//
// One mutex guards a Cluster. Handlers, tasks and timers run holding it, and
// give it up only while they wait, so code between two waits is atomic.
package core

import (
	"crypto/sha1" //nolint:gosec // PVE's digests are SHA-1.
	"encoding/hex"
	"reflect"
	"sync"
	"time"

	"terraform.local/pve/proxmox/internal/pvesim/api"
)

// Version is a major release of Proxmox VE.
type Version int

// The releases that are modelled: 8.4 and 9.2.
const (
	PVE8 Version = 8
	PVE9 Version = 9
)

// Timing says how long things take.
type Timing struct {
	// Scale multiplies PVE's own waits, such as lock timeouts.
	Scale float64
	// Task is the time that a task takes before it does its work.
	Task time.Duration
	// Storage is the time for which an allocation holds its storage's lock.
	Storage time.Duration
	// Copy is the time that copying a volume takes, with the guest locked.
	Copy time.Duration
	// Cleanup is how long after a VM was killed its node reacts. Zero means never.
	Cleanup time.Duration
	// ListLag is the period of the status loop behind /cluster/resources.
	ListLag time.Duration
	// HA is the time that the HA manager takes to react.
	HA time.Duration
	// Ticket is the lifetime of a login ticket.
	Ticket time.Duration
}

// Node is one member of the cluster.
type Node struct {
	Name    string
	Address string
	Online  bool
	// JustDied says that the node is not Online, and that the others have yet to notice.
	JustDied bool
	// CutOff says that the node runs and answers, but has left the cluster's membership. SetCutOff sets it.
	CutOff bool
	// KeepsRoute says that API requests still pass between the node and the others while it is cut off.
	KeepsRoute bool
	// Maintenance says that an admin has put the node in HA's maintenance mode.
	Maintenance bool
	CPUs        int
	Memory      int64
	Booted      time.Time
	// DNS holds search and dns1 to dns3 of its resolver.
	DNS api.Params
	// Config is what /nodes/{node}/config holds, as text.
	Config api.Params

	// replica is set while the node is cut off.
	replica *replica
}

// Cluster is the whole simulated state.
type Cluster struct {
	Version Version
	Timing  Timing
	// Fingerprint is that of the certificate which the nodes present.
	Fingerprint string
	// SnippetDir, if set, is the real directory behind local:snippets.
	SnippetDir string

	Nodes    []*Node
	Guests   map[int]*Guest
	Storages map[string]*Storage
	Access   Access
	// Datacenter holds /cluster/options as PVE stores them, as text.
	Datacenter api.Params
	Tasks      []*Task
	Hooks      Hooks

	mu      *sync.Mutex
	closed  chan struct{}
	running *sync.WaitGroup
	areas   map[reflect.Type]any
	locks   map[string]*fileLock
	volumes map[volumeKey]*Volume
	lastPID int
}

// NewCluster returns a cluster with no nodes.
func NewCluster(version Version, timing Timing) *Cluster {
	return &Cluster{
		Version:    version,
		Timing:     timing,
		Guests:     map[int]*Guest{},
		Storages:   map[string]*Storage{},
		Access:     newAccess(version),
		Datacenter: api.Params{},
		Hooks:      defaultHooks(),
		mu:         new(sync.Mutex),
		running:    new(sync.WaitGroup),
		closed:     make(chan struct{}),
		areas:      map[reflect.Type]any{},
		locks:      map[string]*fileLock{},
		volumes:    map[volumeKey]*Volume{},
		lastPID:    1000,
	}
}

// State returns the cluster's one value of type T, zero at first. An area of
// the API keeps its own state there.
func State[T any](c *Cluster) *T {
	key := reflect.TypeFor[T]()
	state, ok := c.areas[key].(*T)
	if !ok {
		state = new(T)
		c.areas[key] = state
	}
	return state
}

// Do runs fn with the cluster's mutex held. It is for callers from outside;
// handlers and tasks hold the mutex already.
func (c *Cluster) Do(fn func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	fn()
}

// Outside runs slow work, such as a download, without the mutex.
func (c *Cluster) Outside(fn func()) {
	c.mu.Unlock()
	defer c.mu.Lock()
	fn()
}

// Closed is closed when the simulator shuts down.
func (c *Cluster) Closed() <-chan struct{} { return c.closed }

// Close interrupts all tasks and timers and waits for them. The caller must
// not hold the mutex.
func (c *Cluster) Close() {
	c.Do(func() {
		if !fired(c.closed) {
			close(c.closed)
		}
	})
	c.running.Wait()
}

// Scaled converts one of PVE's own waits to the simulator's pace.
func (c *Cluster) Scaled(d time.Duration) time.Duration {
	return time.Duration(float64(d) * c.Timing.Scale)
}

// After runs fn with the mutex held once d has passed, unless the simulator
// shuts down first. It does not scale d.
func (c *Cluster) After(d time.Duration, fn func()) {
	if fired(c.closed) {
		return
	}
	c.running.Go(func() {
		timer := time.NewTimer(d)
		defer timer.Stop()
		select {
		case <-timer.C:
			c.Do(fn)
		case <-c.closed:
		}
	})
}

// FindNode returns the node with that name, or nil.
func (c *Cluster) FindNode(name string) *Node {
	for _, node := range c.Nodes {
		if node.Name == name {
			return node
		}
	}
	return nil
}

// CheckNode fails if there is no such node.
func (c *Cluster) CheckNode(name string) error {
	if c.FindNode(name) == nil {
		return api.Failf("no such cluster node '%s'", name)
	}
	return nil
}

// Quorate reports whether most nodes are members. A node that is cut off has no quorum even then.
func (c *Cluster) Quorate() bool {
	online := 0
	for _, node := range c.Nodes {
		online += api.Flag(node.IsMember())
	}
	return 2*online > len(c.Nodes)
}

// Digest is the SHA-1 of a configuration file's text.
func Digest(text string) string {
	sum := sha1.Sum([]byte(text)) //nolint:gosec // PVE's digests are SHA-1.
	return hex.EncodeToString(sum[:])
}

// CheckDigest fails if the caller sent a digest and the file has another.
func CheckDigest(sent, current string) error {
	if sent != "" && sent != current {
		return api.Failf("detected modified configuration - file changed by other user? Try again.")
	}
	return nil
}

func fired(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}
