package pve

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
)

// Version is the version of Proxmox VE on the node that answers.
type Version struct {
	Version string `json:"version"` // "9.2.11"
	Release string `json:"release"` // "9.2"
	RepoID  string `json:"repoid"`
}

// Numbers returns the major and minor version.
func (v Version) Numbers() (major, minor int) {
	first, rest, _ := strings.Cut(cmp.Or(v.Release, v.Version), ".")
	second, _, _ := strings.Cut(rest, ".")
	// What cannot be read counts as 0.
	major, _ = strconv.Atoi(first)
	minor, _ = strconv.Atoi(second)
	return major, minor
}

// AtLeast reports whether the version is major.minor or later.
func (v Version) AtLeast(major, minor int) bool {
	haveMajor, haveMinor := v.Numbers()
	return haveMajor > major || haveMajor == major && haveMinor >= minor
}

// Version returns the version. It is fetched once.
func (c *Client) Version(ctx context.Context) (Version, error) {
	return cached(ctx, c, "version", aboutNothing, func(ctx context.Context) (v Version, err error) {
		err = c.Get(ctx, "/version", nil, &v)
		return v, err
	})
}

// Guest is a VM or container in a list.
type Guest struct {
	ID   int
	Type GuestType
	Node string
	Pool string // only from Resources, and only with Pool.Audit
	Tags []string
	Lock string

	// In Resources the rest lags by ten seconds or more. A new guest has the
	// status "unknown" and no name, and a reused id can show its predecessor.
	Name     string
	Status   string
	Template bool
	HAState  string // only from Resources; empty without HA
	MaxMem   int64  // bytes
	PID      int    // only from NodeGuests, while it runs
}

// Node is a member of the cluster. Its figures are 0 without Sys.Audit.
type Node struct {
	Name        string
	Online      bool   // also when Status is "unknown": such a node works, as one just started does
	Status      string // "online", "offline", or "unknown" while it has sent no figures
	Maintenance bool   // HA moves its guests away, and none onto it
	CPUs        int
	Mem, MaxMem int64 // bytes used, and in all
}

// Resources holds the guests that the caller may see, by id, and the nodes, by name. Callers share it, and must not change it.
type Resources struct {
	Guests []Guest
	Nodes  []Node
}

// Guest finds a guest by id.
func (r Resources) Guest(id int) (Guest, bool) {
	if i, found := slices.BinarySearchFunc(r.Guests, Guest{ID: id}, byID); found {
		return r.Guests[i], true
	}
	return Guest{}, false
}

// Node finds a node by name.
func (r Resources) Node(name string) (Node, bool) {
	return find(r.Nodes, func(n Node) bool { return n.Name == name })
}

// NodeNames lists the names of all nodes.
func (r Resources) NodeNames() []string {
	names := make([]string, len(r.Nodes))
	for i, node := range r.Nodes {
		names[i] = node.Name
	}
	return names
}

// OnlineNodeNames lists the names of the nodes that are online.
func (r Resources) OnlineNodeNames() []string {
	r.Nodes = slices.DeleteFunc(slices.Clone(r.Nodes), func(n Node) bool { return !n.Online })
	return r.NodeNames()
}

// AvailableNodeNames lists the names of the nodes on which HA puts guests.
func (r Resources) AvailableNodeNames() []string {
	r.Nodes = slices.DeleteFunc(slices.Clone(r.Nodes), func(n Node) bool { return n.Maintenance })
	return r.OnlineNodeNames()
}

type resourceRow struct {
	Type     string `json:"type"`
	VMID     Int    `json:"vmid"`
	Node     Text   `json:"node"`
	Name     Text   `json:"name"`
	Pool     Text   `json:"pool"`
	Tags     List   `json:"tags"`
	Lock     string `json:"lock"`
	Status   string `json:"status"`
	Template Bool   `json:"template"`
	HAState  string `json:"hastate"`
	MaxCPU   Int    `json:"maxcpu"`
	Mem      Int    `json:"mem"`
	MaxMem   Int    `json:"maxmem"`
	PID      Int    `json:"pid"`
}

func (r resourceRow) guest(node string, typ GuestType) Guest {
	return Guest{
		ID: int(r.VMID), Type: typ, Node: node, Pool: string(r.Pool), Tags: r.Tags, Lock: r.Lock,
		Name: string(r.Name), Status: r.Status, Template: bool(r.Template), HAState: r.HAState, MaxMem: int64(r.MaxMem), PID: int(r.PID),
	}
}

func byID(a, b Guest) int { return cmp.Compare(a.ID, b.ID) }

// Resources returns the cluster's guests and nodes, cached.
func (c *Client) Resources(ctx context.Context) (Resources, error) {
	return cached(ctx, c, "resources", aboutGuests, func(ctx context.Context) (all Resources, err error) {
		var rows []resourceRow
		if err := c.Get(ctx, "/cluster/resources", nil, &rows); err != nil {
			return all, err
		}
		for _, r := range rows {
			switch r.Type {
			case string(QEMU), string(LXC):
				all.Guests = append(all.Guests, r.guest(string(r.Node), GuestType(r.Type)))
			case "node":
				all.Nodes = append(all.Nodes, Node{
					Name: string(r.Node), Online: r.Status != "offline", Status: r.Status, Maintenance: r.HAState == "maintenance",
					CPUs: int(r.MaxCPU), Mem: int64(r.Mem), MaxMem: int64(r.MaxMem),
				})
			}
		}
		slices.SortFunc(all.Guests, byID)
		slices.SortFunc(all.Nodes, func(a, b Node) int { return cmp.Compare(a.Name, b.Name) })
		return all, nil
	})
}

// NodeGuests returns a node's VMs or containers by id, cached. Unlike in
// Resources, their names, states and template flags do not lag. Callers must not change the list.
func (c *Client) NodeGuests(ctx context.Context, node string, typ GuestType) ([]Guest, error) {
	return sharedList(ctx, c, Path("nodes", node, string(typ)), nil, aboutGuests, func(r resourceRow) Guest { return r.guest(node, typ) }, byID)
}

// NextID returns the lowest free guest id. It reserves nothing, so concurrent
// callers get the same one.
func (c *Client) NextID(ctx context.Context) (int, error) {
	var id Int
	err := c.Get(ctx, "/cluster/nextid", nil, &id)
	return int(id), err
}

// IDIsFree reports whether no guest has the id, whatever the caller may see.
// It is the only proof that a guest is gone.
func (c *Client) IDIsFree(ctx context.Context, id int) (bool, error) {
	err := c.Get(ctx, "/cluster/nextid", Params{}.SetInt("vmid", id), nil)
	if errors.Is(err, ErrAlreadyExists) {
		return false, nil
	}
	return err == nil, err
}

// Bridge is a bridge or an SDN vnet that a NIC can be plugged into.
type Bridge struct {
	Name      string
	Type      string // "bridge", "OVSBridge" or "vnet"
	VLANAware bool
}

// Bridges returns those of a node that the caller may use, by name, cached.
func (c *Client) Bridges(ctx context.Context, node string) ([]Bridge, error) {
	type row struct {
		Name      Text   `json:"iface"`
		Type      string `json:"type"`
		VLANAware Bool   `json:"bridge_vlan_aware"`
	}
	return cachedList(ctx, c, Path("nodes", node, "network"), Params{"type": {"any_bridge"}}, aboutSetup,
		func(r row) Bridge { return Bridge{string(r.Name), r.Type, bool(r.VLANAware)} },
		func(a, b Bridge) int { return cmp.Compare(a.Name, b.Name) })
}

// Pools returns the names of the pools on which the caller has Pool.Audit,
// sorted and cached.
func (c *Client) Pools(ctx context.Context) ([]string, error) {
	type row struct {
		ID Text `json:"poolid"`
	}
	return cachedList(ctx, c, "/pools", nil, aboutSetup, func(r row) string { return string(r.ID) }, strings.Compare)
}

// FirewallMacros returns the names of the firewall's macros, sorted. They are fetched once.
func (c *Client) FirewallMacros(ctx context.Context) ([]string, error) {
	type row struct{ Macro Text }
	return cachedList(ctx, c, "/cluster/firewall/macros", nil, aboutNothing, func(r row) string { return string(r.Macro) }, strings.Compare)
}

// MappingKind is a kind of resource mapping.
type MappingKind string

// The kinds of resource mapping.
const (
	MappingPCI MappingKind = "pci"
	MappingUSB MappingKind = "usb"
	MappingDir MappingKind = "dir"
)

// Mapping is a named host device or directory, and the nodes that have it.
type Mapping struct {
	Name  string
	Nodes []string
}

// Mappings returns those of a kind that the caller may see, by name, cached.
func (c *Client) Mappings(ctx context.Context, kind MappingKind) ([]Mapping, error) {
	type row struct {
		ID  Text `json:"id"`
		Map List `json:"map"` // the sub-keys of all its property strings
	}
	return cachedList(ctx, c, Path("cluster", "mapping", string(kind)), nil, aboutSetup,
		func(r row) Mapping {
			m := Mapping{Name: string(r.ID)}
			for _, pair := range r.Map {
				if node, ok := strings.CutPrefix(pair, "node="); ok {
					m.Nodes = append(m.Nodes, node)
				}
			}
			return m
		},
		func(a, b Mapping) int { return cmp.Compare(a.Name, b.Name) })
}
