// Package qemu simulates /nodes/{node}/qemu: virtual machines.
package qemu

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
	"terraform.local/pve/proxmox/internal/pvesim/guest"
)

// Area is /nodes/{node}/qemu and the capabilities of QEMU.
var Area = core.Area{
	Routes: func(rt *core.Router) {
		guest.Routes(rt, kind{}, api.Schema{"full": flag})
		guest.Index(rt, path, "subdir", strings.Fields(`config cloudinit pending status unlink vncproxy termproxy migrate resize move
			rrd rrddata monitor agent snapshot spiceproxy sendkey firewall mtunnel remote_migrate`)...)
		for _, declare := range []func(*core.Router){
			lifecycleRoutes, updateRoutes, diskRoutes, cloneRoutes, cloudInitRoutes, powerRoutes, agentRoutes, migrateRoutes, capabilityRoutes,
		} {
			declare(rt)
		}
	},
	Setup: func(c *core.Cluster) { guest.Setup(c, kind{}) },
}

const path = "/nodes/{node}/qemu/{vmid}"

// kind is the guest.Kind of VMs.
type kind struct{}

func (kind) Type() core.GuestType { return core.QEMU }
func (kind) Slots() []string      { return slots }
func (kind) Options() api.Schema  { return options() }

// vm is a worker's view of one VM.
type vm struct{ *guest.Handle }

// unopened makes a handler that gets the request's VM, which need not exist.
func unopened(handle func(v vm, p api.Params) (any, error)) core.Handler {
	return guest.Unopened(kind{}, func(h *guest.Handle, p api.Params) (any, error) { return handle(vm{h}, p) })
}

// opened makes a handler that gets the request's VM, loaded.
func opened(handle func(v vm, p api.Params) (any, error)) core.Handler {
	return guest.Opened(kind{}, func(h *guest.Handle, p api.Params) (any, error) { return handle(vm{h}, p) })
}

// task forks work that holds the VM's flock, and returns the handler's reply.
func (v vm) task(taskType string, work func(v vm) error) (any, error) {
	return v.SpawnLocked(taskType, func(h *guest.Handle) error { return work(vm{h}) }).UPID, nil
}

var plainNumber = regexp.MustCompile(`^\d+(\.\d+)?$`)

// Tidy applies the rules of writing and reading a VM's file.
func (kind) Tidy(section api.Params, pending bool) error {
	if !pending && section.Has("smp") {
		if smp := section.Take("smp"); !section.Has("sockets") {
			section["sockets"] = smp
			delete(section, "cores")
		}
	}
	for key, value := range section {
		switch valueKind := options()[key].Kind(); {
		case key == "description" && !pending && !section.Bool(key):
			delete(section, key)
		case key == "description":
			section[key] = strings.TrimRightFunc(value, unicode.IsSpace)
		case strings.ContainsAny(value, "\r\n"):
			return api.Failf("unable to parse value of '%s' - property contains a line feed", key)
		case value == "" && options()[key].Check(key, " ") != "":
			// The line is written, and then skipped as unreadable.
			delete(section, key)
		case valueKind == api.KindString || valueKind == "":
			if guest.Among(key, "args ciuser cipassword searchdomain") && len(value) > 1 && value[0] == '"' && value[len(value)-1] == '"' {
				value = value[1 : len(value)-1]
			}
			section[key] = guest.Reread(value)
		case !plainNumber.MatchString(value):
			return api.Failf("unable to parse value of '%s' - type check ('%s') failed - got '%s'", key, valueKind, value)
		case valueKind == api.KindInteger:
			section[key] = strconv.Itoa(section.Int(key))
		}
	}
	return nil
}

func isWindows(ostype string) bool { return strings.HasPrefix(ostype, "w") }

// memoryMiB reads the option memory.
func memoryMiB(value string) int { return guest.ReadProps(value, "current").IntOr("current", 512) }

// agentEnabled reports whether a section gives the VM an agent's channel.
func agentEnabled(section api.Params) bool {
	agent, _ := agentKeys.Parse(section["agent"])
	return agent.Bool("enabled")
}

// readNIC splits a stored NIC.
func readNIC(value string) api.Params {
	nic, _ := nicKeys.Parse(value)
	if nic == nil {
		return api.Params{}
	}
	return nic
}

// completeNICs prints a request's NICs in PVE's order, each with a MAC address.
func (v vm) completeNICs(p api.Params) {
	for _, key := range guest.KeysOf(p, "net") {
		nic := readNIC(p[key])
		nic["macaddr"] = nic.Or("macaddr", v.NewMAC())
		p[key] = nicKeys.Print(nic)
	}
}

// bootOrder returns the devices of a value of boot.
func bootOrder(value string) []string { return guest.ReadProps(value, "legacy").List("order") }

func printBootOrder(devices []string) string {
	if len(devices) == 0 {
		return ""
	}
	return "order=" + strings.Join(devices, ";")
}

// bootDevices is the boot order, or the disk of the older notation.
func bootDevices(config api.Params) []string {
	if boot := guest.ReadProps(config["boot"], "legacy"); !config.Has("boot") || boot.Has("legacy") {
		return config.List("bootdisk")
	}
	return bootOrder(config["boot"])
}
