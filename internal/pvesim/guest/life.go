package guest

import (
	"fmt"
	"maps"
	"net"
	"net/netip"
	"slices"
	"time"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
)

// System says whether a VM finds something to boot.
type System int

// A VM with no system has no agent, ignores shutdowns and does not release devices.
const (
	// SystemOnDisk boots if a disk in the boot order came from a bootable image.
	SystemOnDisk System = iota
	SystemAlways
	SystemNever
)

// Behaviour is how the software inside a guest acts. The zero value is a
// well-behaved Linux with an agent and cloud-init. Its durations are not scaled.
type Behaviour struct {
	System System
	// NoAgent makes the agent never answer.
	NoAgent bool
	// AgentDelay passes between the boot and the agent's first answer.
	AgentDelay time.Duration
	// AddressDelay passes between the boot and DHCP's answer.
	AddressDelay time.Duration
	// NoDHCP leaves NICs without a static address with only a link-local one.
	NoDHCP bool
	// Interfaces, if set, replaces all that the guest reports.
	Interfaces []Interface
	// ExtraInterfaces are reported after the loopback and before the NICs.
	ExtraInterfaces []Interface
	IgnoresShutdown bool
	// ShutdownTime replaces the usual second, which is scaled.
	ShutdownTime time.Duration
	// HoldsDevices makes every hot-unplug fail.
	HoldsDevices bool
	// StartError, if set, is the status of each start task.
	StartError string
	// CloudInitTime passes between the boot and the end of cloud-init.
	CloudInitTime time.Duration
	// Files are what the agent can read, by path.
	Files map[string]string
	// Exec, if set, answers the agent's commands. It must not call the simulator.
	Exec func(command []string, input string) ExecResult
}

// ExecResult is how a command in the guest ends.
type ExecResult struct {
	ExitCode       int
	Stdout, Stderr string
	// Duration passes before it has exited.
	Duration time.Duration
	// NotFound makes the agent refuse to start it.
	NotFound bool
}

// Interface is a network interface inside a guest.
type Interface struct {
	Name, MAC string
	// Addresses are in CIDR notation.
	Addresses []string
}

// Process is a command that the agent started.
type Process struct {
	ExecResult
	Ends time.Time
}

// Life is a guest's state beyond its configuration.
type Life struct {
	// Boots counts starts and resets. FirstBoots counts those with a new cloud-init instance id.
	Boots, FirstBoots int
	// Shutdowns counts clean power-offs, and Kills the others.
	Shutdowns, Kills int
	InstanceID       string
	// Seed holds the files in the cloud-init image that was built last.
	Seed map[string]string
	// Secrets holds a container's password and ssh-public-keys, which the API never shows.
	Secrets api.Params

	PID    int
	Paused bool
	// HasSystem says whether this run found something to boot, and Up is when that has finished.
	HasSystem bool
	Up        time.Time
	// Booted is the configuration that this run began with.
	Booted    api.Params
	Files     map[string]string
	Processes map[int]Process
	// HAStop is how the HA manager was asked to stop the guest, until it does.
	HAStop *Stop
}

type world struct {
	behaviours map[int]Behaviour
	leases     map[string]int
}

// KeptOnNodes implements core.OnNodes.
func (*world) KeptOnNodes() {}

// SetBehaviour sets how the guest with that id acts, now or once it exists. Id 0 sets the default.
func SetBehaviour(c *core.Cluster, id int, behaviour Behaviour) {
	state := core.State[world](c)
	if state.behaviours == nil {
		state.behaviours = map[int]Behaviour{}
	}
	state.behaviours[id] = behaviour
}

// Behaviour is how the guest acts.
func (h *Handle) Behaviour() Behaviour {
	behaviours := core.State[world](h.Cluster).behaviours
	if own, ok := behaviours[h.ID]; ok {
		return own
	}
	return behaviours[0]
}

// LifeOf returns a guest's runtime state.
func LifeOf(g *core.Guest) *Life { return &recordOf(g).life }

// Life is LifeOf for a loaded guest.
func (h *Handle) Life() *Life { return LifeOf(h.Entry) }

// PowerOn starts a run, which takes PVE's bootTime to come up.
func (h *Handle) PowerOn(hasSystem bool, bootTime time.Duration) {
	life := h.Life()
	life.Boots++
	life.PID, life.Paused, life.HasSystem = 2000+len(h.Tasks), false, hasSystem
	life.Up, life.Booted, life.Processes = time.Now().Add(h.Scaled(bootTime)), maps.Clone(h.Config), map[int]Process{}
	h.Entry.Running, h.Entry.Started = true, time.Now()
}

// Resume starts a run from saved memory. The system is up at once, and it is no boot.
func (h *Handle) Resume() {
	h.PowerOn(h.Life().HasSystem, 0)
	h.Life().Boots--
}

// PowerOff ends a run.
func PowerOff(g *core.Guest, clean bool) {
	life := LifeOf(g)
	if g.Running, life.Paused = false, false; clean {
		life.Shutdowns++
	} else {
		life.Kills++
	}
}

// AwaitShutdown asks the system to power off, and waits up to PVE's timeout for it.
// A system that is merely slow goes on shutting down after that.
func (h *Handle) AwaitShutdown(timeout time.Duration) (off bool, err error) {
	g, life, behaviour := h.Entry, h.Life(), h.Behaviour()
	if !life.HasSystem || life.Paused || behaviour.IgnoresShutdown {
		err = h.Sleep(h.Scaled(timeout))
		return !g.Running, err
	}
	takes := behaviour.ShutdownTime
	if takes == 0 {
		takes = h.Scaled(time.Second)
	}
	takes += max(time.Until(life.Up), 0)
	run, ends := life.Boots, time.Now().Add(takes)
	finish := func() {
		if g.Running && life.Boots == run {
			PowerOff(g, true)
		}
	}
	if err = h.Sleep(min(takes, h.Scaled(timeout))); err == nil && takes <= h.Scaled(timeout) {
		finish()
	} else {
		h.After(time.Until(ends), finish)
	}
	return !g.Running, err
}

// NIC is how a guest's system configures one of its interfaces.
type NIC struct {
	Name, MAC string
	// IPv4 and IPv6 are a CIDR, "dhcp", "auto", "manual" or "".
	IPv4, IPv6 string
	Down       bool
}

// Interfaces returns what the running system reports for its NICs.
func (h *Handle) Interfaces(nics []NIC) []Interface {
	behaviour := h.Behaviour()
	if behaviour.Interfaces != nil {
		return behaviour.Interfaces
	}
	loopback := Interface{"lo", "00:00:00:00:00:00", []string{"127.0.0.1/8", "::1/128"}}
	interfaces := append([]Interface{loopback}, behaviour.ExtraInterfaces...)
	leased := !behaviour.NoDHCP && time.Since(h.Life().Up) >= behaviour.AddressDelay
	for _, nic := range nics {
		mac, _ := net.ParseMAC(nic.MAC)
		var addresses []string
		for i, method := range []string{nic.IPv4, nic.IPv6} {
			if _, err := netip.ParsePrefix(method); err == nil {
				addresses = append(addresses, method)
			} else if leased && !nic.Down && Among(method, "dhcp auto") {
				addresses = append(addresses, h.lease(mac.String())[i])
			}
		}
		if !nic.Down && len(mac) == 6 {
			local := netip.AddrFrom16([16]byte{0xfe, 0x80, 8: mac[0] ^ 2, mac[1], mac[2], 0xff, 0xfe, mac[3], mac[4], mac[5]})
			addresses = append(addresses, local.String()+"/64")
		}
		interfaces = append(interfaces, Interface{nic.Name, mac.String(), addresses})
	}
	return slices.Clip(interfaces)
}

// lease returns the IPv4 and IPv6 address that the network's DHCP server keeps for a MAC.
func (h *Handle) lease(mac string) [2]string {
	const first, last = 50, 254
	state := core.State[world](h.Cluster)
	if state.leases == nil {
		state.leases = map[string]int{}
	}
	if state.leases[mac] == 0 {
		state.leases[mac] = first + len(state.leases)
	}
	n := state.leases[mac]
	v4 := fmt.Sprintf("192.0.2.%d/24", n)
	if n > last {
		v4 = fmt.Sprintf("198.18.%d.%d/16", n/last%256, n%last+1)
	}
	return [2]string{v4, fmt.Sprintf("2001:db8::%x/64", n%0x10000)}
}

// Prefixes returns the addresses that can be read.
func (i Interface) Prefixes() (prefixes []netip.Prefix) {
	for _, address := range i.Addresses {
		if prefix, err := netip.ParsePrefix(address); err == nil {
			prefixes = append(prefixes, prefix)
		}
	}
	return prefixes
}

// AddressRows lists the addresses as the API does, with the given names for the two families.
func (i Interface) AddressRows(v4, v6 string) []api.Object {
	rows := []api.Object{}
	for _, prefix := range i.Prefixes() {
		family := v6
		if prefix.Addr().Is4() {
			family = v4
		}
		rows = append(rows, api.Object{"ip-address": prefix.Addr().String(), "ip-address-type": family, "prefix": prefix.Bits()})
	}
	return rows
}
