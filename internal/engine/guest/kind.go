// Package guest is the one reconciler of VMs and containers. Three stages without I/O lead from a
// configuration and a guest to a plan: buildTarget and orderSteps, which make up Diff, and Propose.
// A Manager reads guests, checks plans against the cluster and runs their steps.
package guest

import (
	"context"
	"net/netip"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

// Kind is what differs between VMs and containers.
type Kind interface {
	Traits() *Traits

	// Canonical rewrites a config as Proxmox reports it into the spelling that the rows read.
	Canonical(config option.Config)
	// Satisfies reports whether the config has the value in a spelling that Proxmox gave it.
	Satisfies(field option.Field, want option.Value, config option.Config) bool
	// BootDisk returns the key of the disk that the guest starts from, or "".
	BootDisk(config option.Config) string

	// Validate finds the mistakes that no single row can.
	Validate(want option.Value) contract.Problems
	// Prepare edits the target before the configuration's devices enter it, and Refine afterwards.
	Prepare(d *Draft)
	Refine(d *Draft)
	// Effect says when a change reaches a running guest.
	Effect(change Change, current, target option.Config) Effect
	// ReadAtBoot lists the changes since the guest booted that Proxmox counts as made, but that reach the guest only at its next boot.
	ReadAtBoot(booted, now option.Config) []Change
	// NodeBinding says whether a key binds the guest to its node.
	NodeBinding(key, value string) NodeBinding
	// WhyNotLive says what in the guest's config keeps it from migrating while it runs, or returns "". It completes "because ...".
	WhyNotLive(c *Comparison) string
	// CreateParams adds what only the request that creates a guest takes.
	CreateParams(want option.Value, params pve.Params)

	// Restore plans the request that makes a guest from a backup.
	Restore(r *Restoration)
	// IsBackedUp reports whether a backup holds the data of the drive under a key.
	IsBackedUp(config option.Config, key string) bool
	// NIC describes the network device under a key.
	NIC(config option.Config, key string) NIC
	// CanReport says whether the running guest can be asked for its addresses.
	CanReport(config option.Config) bool
	// HasAgent says whether it can be asked about the other conditions of wait_for.
	HasAgent(config option.Config) bool
	// Leases asks the guest for its addresses.
	Leases(ctx context.Context, h *Handle) (Leases, error)
	// Ready asks the guest whether it has reached a wait_for condition other than an address.
	Ready(ctx context.Context, h *Handle, word string) (bool, error)
	// TempFiles lists the files that belong to the guest, but that Proxmox would not destroy with it.
	TempFiles(config option.Config) []pve.VolumeID
	// Strays lists the files and volumes that an apply which was killed between two readings may have left behind.
	Strays(ctx context.Context, client *pve.Client, before, now Observed) []pve.VolumeID
}

// Traits are the constant facts of a Kind.
type Traits struct {
	Type pve.GuestType
	// Noun starts a sentence, as "Container" does. Word is the same for the middle of one.
	Noun, Word string
	Rows       option.Rows
	// NameKey holds the guest's name, in its config and in a clone request.
	NameKey string
	// DiskMap is the attribute that holds the data disks.
	DiskMap     string
	DiskContent pve.ContentType
	// IsDrive reports whether a key can hold a volume or a medium.
	IsDrive func(key string) bool
	// ConfigTasks says that a slow update can run as a task.
	ConfigTasks bool
	// MoveCall and MoveParam name the API call that moves a volume, and MovesLive says if the guest may run meanwhile.
	MoveCall, MoveParam string
	MovesLive           func(key string, current option.Config) bool
	// GrowsOthersVolumes says that the guest can grow an attached volume that it does not own.
	GrowsOthersVolumes bool
	// StorageMapParam names the parameter of a migration that maps storages.
	StorageMapParam string
	// ProtectsEdits says that protection also refuses to add or edit a drive.
	ProtectsEdits bool
	// WaitsForIPv4 reports whether wait_for defaults to "ipv4" rather than "none".
	WaitsForIPv4 func(config option.Config) bool

	layout layout
}

// NewTraits completes the traits with what follows from their rows.
func NewTraits(t Traits) *Traits {
	t.layout = newLayout(t.Rows)
	return &t
}

// Effect is when a change reaches a running guest.
type Effect uint8

// The effects.
const (
	AtRestart  Effect = iota // stays pending until the guest stops
	AtOnce                   // takes effect on the running guest
	Irrelevant               // stays pending, but makes no difference to the guest
)

// NodeBinding is how a key binds a guest to its node.
type NodeBinding uint8

// The bindings, from the weakest to the strongest.
const (
	None         NodeBinding = iota // migrates with the guest
	Medium                          // names a file, which must be on shared storage
	MappedDevice                    // names a device that other nodes may have too; the guest must be off to migrate
	HostDevice                      // names something of this node alone
)

// NIC is what the addresses of a network device depend on.
type NIC struct {
	MAC string
	// IPv4 and IPv6 are as configured: an address with its prefix, a word such as "dhcp", or empty.
	IPv4, IPv6 string
}

// Leases are the addresses that a guest reported, by MAC address in upper case.
type Leases map[string][]netip.Addr
