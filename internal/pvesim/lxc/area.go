// Package lxc simulates /nodes/{node}/lxc: containers.
package lxc

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
	"terraform.local/pve/proxmox/internal/pvesim/guest"
)

// Area is /nodes/{node}/lxc.
var Area = core.Area{
	Routes: func(rt *core.Router) {
		guest.Routes(rt, kind{}, nil)
		guest.Index(rt, path, "subdir", strings.Fields(`config pending status vncproxy termproxy vncwebsocket spiceproxy migrate clone
			rrd rrddata firewall snapshot resize interfaces`)...)
		for _, declare := range []func(*core.Router){lifecycleRoutes, updateRoutes, volumeRoutes, cloneRoutes, powerRoutes, migrateRoutes} {
			declare(rt)
		}
	},
	Setup: func(c *core.Cluster) { guest.Setup(c, kind{}) },
}

const path = "/nodes/{node}/lxc/{vmid}"

// kind is the guest.Kind of containers.
type kind struct{}

func (kind) Type() core.GuestType { return core.LXC }
func (kind) Slots() []string      { return slots }
func (kind) Options() api.Schema  { return options() }

// ct is a worker's view of one container.
type ct struct{ *guest.Handle }

// unopened makes a handler that gets the request's container, which need not exist.
func unopened(handle func(c ct, p api.Params) (any, error)) core.Handler {
	return guest.Unopened(kind{}, func(h *guest.Handle, p api.Params) (any, error) { return handle(ct{h}, p) })
}

// opened makes a handler that gets the request's container, loaded.
func opened(handle func(c ct, p api.Params) (any, error)) core.Handler {
	return guest.Opened(kind{}, func(h *guest.Handle, p api.Params) (any, error) { return handle(ct{h}, p) })
}

// task forks work that holds the container's flock, and returns the handler's reply.
func (c ct) task(taskType string, work func(c ct) error) (any, error) {
	return c.SpawnLocked(taskType, func(h *guest.Handle) error { return work(ct{h}) }).UPID, nil
}

// Tidy applies the rules of writing and reading a container's file.
func (kind) Tidy(section api.Params, _ bool) error {
	for key, value := range section {
		switch lines := strings.TrimRight(value, "\n"); {
		case key == "description" && (lines == "" || value == "0"):
			delete(section, key)
		case key == "description":
			section[key] = lines + "\n"
		case strings.Contains(value, "\n"):
			return api.Failf("detected invalid newline inside property '%s'", key)
		case options()[key].Kind() == api.KindInteger:
			section[key] = strconv.Itoa(section.Int(key))
		default:
			section[key] = guest.Reread(value)
		}
	}
	return nil
}

// Stats is what the status loop reports of a container.
func (kind) Stats(c *core.Cluster, g *core.Guest) core.GuestStats {
	return core.GuestStats{
		Name:      g.Config.Or("hostname", fmt.Sprintf("CT%d", g.ID)),
		CPUs:      cmp.Or(g.Config.Float("cores"), g.Config.Float("cpulimit"), float64(c.FindNode(g.Node).CPUs)),
		MaxMemory: int64(g.Config.IntOr("memory", defaultMemory)) * api.MiB,
		MaxDisk:   cmp.Or(guest.ReadDisk("rootfs", g.Config["rootfs"]).Size(), defaultRootGiB*api.GiB),
	}
}

// Status adds what only containers report.
func (kind) Status(h *guest.Handle, status api.Object, _ bool) {
	status["type"], status["swap"], status["maxswap"] = "lxc", 0, int64(h.Config.Int("swap"))*api.MiB
	status["diskread"], status["diskwrite"] = 0, 0
	if !h.Config.Has("cores") && h.Config.Bool("cpulimit") {
		status["cpus"] = h.Config["cpulimit"]
	}
}

// completeNIC prints a NIC in PVE's order. It gets a new MAC address unless it has one.
func (c ct) completeNIC(value string) string {
	nic, err := nicKeys.Parse(value)
	if err != nil {
		return value
	}
	nic["type"], nic["hwaddr"] = "veth", nic.Or("hwaddr", c.NewMAC())
	return nicKeys.Print(nic)
}
