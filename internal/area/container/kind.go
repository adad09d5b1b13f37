// Package container holds what the reconciler needs to know of LXC containers.
package container

import (
	"context"
	"slices"
	"strings"
	"sync"

	"terraform.local/pve/proxmox/internal/engine/guest"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

// Kind implements guest.Kind.
type Kind struct{}

var traits = sync.OnceValue(func() *guest.Traits {
	return guest.NewTraits(guest.Traits{
		Type: pve.LXC, Noun: "Container", Word: "container", Rows: Rows(), NameKey: "hostname",
		DiskMap: "mounts", DiskContent: pve.ContentRootDir, IsDrive: isDrive,
		MoveCall: "move_volume", MoveParam: "volume", MovesLive: func(string, option.Config) bool { return false },
		StorageMapParam: "target-storage", ProtectsEdits: true,
		WaitsForIPv4: func(config option.Config) bool {
			return slices.ContainsFunc(guest.NICKeys(config), func(key string) bool {
				return !slices.Contains([]string{"", "manual"}, config.Props(key).Get("ip"))
			})
		},
	})
})

// Traits implements guest.Kind.
func (Kind) Traits() *guest.Traits { return traits() }

func isDrive(key string) bool { return key == guest.KeyRootDisk || mountSlots.Has(key) }

func isBindMount(drive string) bool { return strings.HasPrefix(string(guest.VolumeOf(drive)), "/") }

// Canonical implements guest.Kind. The rows read a container's config as it is.
func (Kind) Canonical(option.Config) {}

// BootDisk implements guest.Kind.
func (Kind) BootDisk(option.Config) string { return guest.KeyRootDisk }

// Effect implements guest.Kind.
func (Kind) Effect(change guest.Change, current, target option.Config) guest.Effect {
	bus, number := option.SplitSlot(change.Key)
	isLive := change.Plug() == option.Live
	switch {
	case change.Key == guest.KeyIDMap || change.Key == guest.KeyRawLines:
		return guest.Irrelevant // ReadAtBoot tells whether the container runs with other lines.
	case bus == "mp" || bus == "dev":
		isLive = current[change.Key] == ""
	case bus == "net" && target[change.Key] == "":
		isLive = number < 10 // Proxmox's pattern for unplugging takes one digit.
	}
	if isLive {
		return guest.AtOnce
	}
	return guest.AtRestart
}

// NodeBinding implements guest.Kind.
func (Kind) NodeBinding(key, value string) guest.NodeBinding {
	if isDrive(key) && isBindMount(value) && pve.ParseProps(value).Get("shared") != "1" {
		return guest.HostDevice
	}
	return guest.None
}

// WhyNotLive implements guest.Kind.
func (Kind) WhyNotLive(*guest.Comparison) string { return "it is a container" }

// CreateParams implements guest.Kind.
func (Kind) CreateParams(want option.Value, params pve.Params) {
	params.Set("ostemplate", want.Get("os_template").Text()).
		SetNonEmpty("password", want.Get("password").Or(want.Get("password_wo")).Text()).
		SetNonEmpty("ssh-public-keys", strings.Join(guest.KeyLines(want.Get("ssh_keys")), "\n"))
}

// NIC implements guest.Kind.
func (Kind) NIC(config option.Config, key string) guest.NIC {
	props := config.Props(key)
	return guest.NIC{MAC: props.Get("hwaddr"), IPv4: props.Get("ip"), IPv6: props.Get("ip6")}
}

// CanReport implements guest.Kind. The node sees a container's addresses without an agent.
func (Kind) CanReport(config option.Config) bool { return len(guest.NICKeys(config)) > 0 }

// HasAgent implements guest.Kind.
func (Kind) HasAgent(option.Config) bool { return false }

// Leases implements guest.Kind.
func (Kind) Leases(ctx context.Context, h *guest.Handle) (guest.Leases, error) {
	var interfaces []struct {
		guest.Interface
		// Before Proxmox 8.4 these are all there is.
		HWAddr, Inet, Inet6 string
	}
	if err := h.Client.Get(ctx, h.Path("interfaces"), nil, &interfaces); err != nil {
		return nil, err
	}
	leases := guest.Leases{}
	for _, nic := range interfaces {
		leases.AddInterface(nic.Interface)
		leases.Add(nic.HWAddr, nic.Inet)
		leases.Add(nic.HWAddr, nic.Inet6)
	}
	return leases, nil
}

// Ready implements guest.Kind. A container's wait_for can only name an address.
func (Kind) Ready(context.Context, *guest.Handle, string) (bool, error) { return true, nil }

// TempFiles implements guest.Kind. The provider makes no files for a container.
func (Kind) TempFiles(option.Config) []pve.VolumeID { return nil }

// Strays implements guest.Kind. The provider makes no files for a container.
func (Kind) Strays(context.Context, *pve.Client, guest.Observed, guest.Observed) []pve.VolumeID {
	return nil
}
