package pve

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

// GuestUse is a guest that uses something, with the keys of its config that do.
type GuestUse struct {
	Guest  Guest
	Config GuestConfig
	Keys   []string
}

// String names the guest and the keys, as in "VM 120 (web) in scsi0".
func (u GuestUse) String() string {
	text := fmt.Sprint(map[GuestType]string{QEMU: "VM", LXC: "container"}[u.Guest.Type], " ", u.Guest.ID)
	if name := u.Config.Current["name"] + u.Config.Current["hostname"]; name != "" {
		text += " (" + name + ")"
	}
	if len(u.Keys) > 0 {
		text += " in " + strings.Join(u.Keys, ", ")
	}
	return text
}

// Volumes returns the volumes and files under the keys.
func (u GuestUse) Volumes() (volumes []VolumeID) {
	for _, key := range u.Keys {
		volumes = slices.Concat(volumes, VolumesIn(key, u.Config.Current[key]), VolumesIn(key, u.Config.Pending[key]))
	}
	return volumes
}

// Match says whether an entry of a guest's config uses the thing that is looked for.
type Match func(key, text string) bool

// OnStorage matches the volumes and files of a storage, detached ones too.
func OnStorage(name string) Match {
	return func(key, text string) bool {
		return slices.ContainsFunc(VolumesIn(key, text), func(v VolumeID) bool { return v.Storage() == name })
	}
}

// WithVolume matches a volume or a file that is attached, or that an option names.
func WithVolume(id VolumeID) Match {
	return func(key, text string) bool {
		return !strings.HasPrefix(key, "unused") && slices.Contains(VolumesIn(key, text), id)
	}
}

// OnBridge matches the NICs that are plugged into a bridge or vnet.
func OnBridge(name string) Match {
	return func(key, text string) bool { return BridgeIn(key, text) == name }
}

// BridgeIn returns the bridge that an entry of a guest's config names, or "".
func BridgeIn(key, text string) string {
	if strings.TrimRight(key, "0123456789") != "net" {
		return ""
	}
	return ParseProps(text).Get("bridge")
}

// MappingIn returns the resource mapping that an entry of a guest's config names. The name is "" if there is none.
func MappingIn(key, text string) (kind MappingKind, name string) {
	switch strings.TrimRight(key, "0123456789") {
	case "hostpci":
		return MappingPCI, ParseProps(text).Get("mapping")
	case "usb":
		return MappingUSB, ParseProps(text).Get("mapping")
	case "virtiofs":
		return MappingDir, ParseProps(text).Get("", "dirid")
	}
	return "", ""
}

// VolumesIn returns the volumes and files that an entry of a guest's config names.
func VolumesIn(key, text string) (volumes []VolumeID) {
	switch strings.TrimRight(key, "0123456789") {
	case "ide", "sata", "scsi", "virtio", "efidisk", "tpmstate", "unused", "vmstate", "rootfs", "mp", "hookscript":
		volumes = []VolumeID{VolumeID(ParseProps(text).Get("", "file", "volume"))}
	case "cicustom":
		for _, prop := range ParseProps(text) {
			volumes = append(volumes, VolumeID(prop.Value))
		}
	}
	return slices.DeleteFunc(volumes, func(v VolumeID) bool { return v.Storage() == "" })
}

// GuestsUsing returns the guests with a matching entry, in effect or pending, by id. node limits the search, unless it is "".
// It passes over the guests that the login cannot see, and those of a node that is down.
//
// Proxmox keeps no such index, so the first search takes a request for each guest. Later ones use those
// readings for a while, and read again only the guests that match or that this client has written to.
func (c *Client) GuestsUsing(ctx context.Context, node string, match Match) ([]GuestUse, error) {
	resources, err := c.Resources(ctx)
	if err != nil {
		return nil, err
	}
	return c.search(ctx, resources, func(g Guest) bool { return node == "" || g.Node == node }, match)
}

// GuestsBorrowing returns the other guests that have a volume of the guest attached, or are its linked clones.
// Each guest that is destroyed asks this, so it bears an older list of guests, and costs next to nothing after the first time.
func (c *Client) GuestsBorrowing(ctx context.Context, id int) ([]GuestUse, error) {
	resources, err := c.Resources(Stale(ctx))
	if err != nil {
		return nil, err
	}
	return c.search(ctx, resources, func(g Guest) bool { return g.ID != id && !c.readings.borrowsNothing(g.ID) }, func(key, text string) bool {
		return slices.ContainsFunc(VolumesIn(key, text), func(v VolumeID) bool {
			return v.Template() == id || v.Owner() == id && !strings.HasPrefix(key, "unused")
		})
	})
}

func (c *Client) search(ctx context.Context, resources Resources, among func(Guest) bool, match Match) ([]GuestUse, error) {
	var mu sync.Mutex
	var uses []GuestUse
	var all errgroup.Group
	all.SetLimit(8)
	online := resources.OnlineNodeNames()
	for _, guest := range resources.Guests {
		if !among(guest) || !slices.Contains(online, guest.Node) || c.readings.rulesOut(guest.ID, match) {
			continue
		}
		all.Go(func() error {
			use, err := c.useBy(ctx, guest, match)
			mu.Lock()
			defer mu.Unlock()
			if len(use.Keys) > 0 {
				uses = append(uses, use)
			}
			return err
		})
	}
	err := all.Wait()
	slices.SortFunc(uses, func(a, b GuestUse) int { return byID(a.Guest, b.Guest) })
	return uses, err
}

func (c *Client) useBy(ctx context.Context, guest Guest, match Match) (GuestUse, error) {
	r := c.readings.of(guest.ID)
	r.Lock() // Searches that run at once share one reading.
	defer r.Unlock()
	if r.rulesOut(match) {
		return GuestUse{}, nil
	}
	config, err := c.GuestConfig(ctx, guest)
	if errors.Is(err, ErrGuestNotOnNode) {
		err = c.ReadGuest(ctx, guest.ID, func(moved Guest) (err error) {
			guest = moved
			config, err = c.GuestConfig(ctx, guest)
			return err
		})
	}
	if err != nil && !errors.Is(err, ErrGone) && !errors.Is(err, ErrForbidden) && !errors.Is(err, ErrGuestHidden) && !errors.Is(err, ErrOffline) {
		return GuestUse{}, err
	}
	r.config, r.at = config, time.Now()
	r.borrows = len(config.keysMatching(func(key, text string) bool {
		return slices.ContainsFunc(VolumesIn(key, text), func(v VolumeID) bool { return v.IsLinked() || v.Owner() != 0 && v.Owner() != guest.ID })
	})) > 0
	return GuestUse{guest, config, config.keysMatching(match)}, nil
}

func (g GuestConfig) keysMatching(match Match) []string {
	keys := map[string]bool{}
	for _, section := range []map[string]string{g.Current, g.Pending} {
		for key, text := range section {
			if match(key, text) {
				keys[key] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(keys))
}

// readingLifetime is how long a search trusts that a guest has not come to use something.
const readingLifetime = time.Minute

// readings holds the configs that searches have read, by guest id.
type readings struct{ sync.Map }

type reading struct {
	sync.Mutex
	config GuestConfig
	at     time.Time
	// borrows says that the guest has a volume of another id.
	borrows bool
}

func (r *reading) rulesOut(match Match) bool {
	return time.Since(r.at) < readingLifetime && len(r.config.keysMatching(match)) == 0
}

func (all *readings) of(id int) *reading {
	stored, _ := all.LoadOrStore(id, &reading{})
	return stored.(*reading)
}

func (all *readings) borrowsNothing(id int) bool {
	r := all.of(id)
	if !r.TryLock() {
		return false
	}
	defer r.Unlock()
	return time.Since(r.at) < readingLifetime && !r.borrows
}

func (all *readings) rulesOut(id int, match Match) bool {
	r := all.of(id)
	if !r.TryLock() {
		return false
	}
	defer r.Unlock()
	return r.rulesOut(match)
}

var configWrite = regexp.MustCompile(`^/nodes/[^/]+/(?:qemu|lxc)/(\d+)/config$`)

func (all *readings) dropWritten(path string) {
	if match := configWrite.FindStringSubmatch(path); match != nil {
		id, _ := strconv.Atoi(match[1])
		all.Delete(id)
	}
}

func (all *readings) dropChangedBy(task UPID) {
	if id, err := strconv.Atoi(task.ID); err == nil && slices.Contains([]string{"qmconfig", "qmmove", "move_volume", "qmigrate", "vzmigrate"}, task.Type) {
		all.Delete(id)
	}
}
