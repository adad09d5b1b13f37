package pve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
)

// The ids that Proxmox takes for a guest.
const (
	MinGuestID = 100
	MaxGuestID = 999999999
)

// ErrGuestHidden says that a guest has the id, but the cluster's list does not show it to this login.
var ErrGuestHidden = errors.New("a guest has that id, but the login cannot see it")

// NoGuest is the ErrGone of a guest id that is proved to be free.
type NoGuest int

func (id NoGuest) Error() string { return fmt.Sprintf("there is no guest %d", int(id)) }

// Is makes it an ErrGone.
func (NoGuest) Is(target error) bool { return target == ErrGone }

// Path returns the guest's API path, followed by parts.
func (g Guest) Path(parts ...string) string { return GuestPath(g.Node, g.Type, g.ID, parts...) }

// FindGuest returns the guest with an id, on whichever node it is. Its error can be ErrGone or ErrGuestHidden.
func (c *Client) FindGuest(ctx context.Context, id int) (Guest, error) {
	for fresh := false; ; fresh = true {
		resources, err := c.Resources(ctx)
		if guest, listed := resources.Guest(id); listed || err != nil {
			return guest, err
		}
		switch free, err := c.IDIsFree(ctx, id); {
		case err != nil:
			return Guest{}, err
		case free:
			return Guest{}, NoGuest(id)
		case fresh:
			return Guest{}, fmt.Errorf("%w; grant %s %s on /vms/%d", ErrGuestHidden, c.Identity(), VMAudit, id)
		}
		c.Forget() // The guest may be newer than the cached list.
	}
}

// ReadGuest finds a guest and calls read with it. If the guest has moved or gone since the cluster's list was cached, it looks once more.
func (c *Client) ReadGuest(ctx context.Context, id int, read func(Guest) error) error {
	for fresh := false; ; fresh = true {
		guest, err := c.FindGuest(ctx, id)
		if err == nil {
			err = read(guest)
		}
		// A login whose rights came through the guest's pool gets a 403 for a guest that is gone.
		if fresh || !errors.Is(err, ErrGuestNotOnNode) && !errors.Is(err, ErrForbidden) {
			return err
		}
		c.Forget()
	}
}

// Guests returns the guests of a type by id, with names and states that do not
// lag. Those on a node that is down are as the cluster last heard of them.
func (c *Client) Guests(ctx context.Context, typ GuestType) ([]Guest, error) {
	resources, err := c.Resources(ctx)
	if err != nil {
		return nil, err
	}
	all := slices.DeleteFunc(slices.Clone(resources.Guests), func(g Guest) bool { return g.Type != typ })
	for _, node := range resources.Nodes {
		if !node.Online {
			continue
		}
		guests, err := c.NodeGuests(ctx, node.Name, typ)
		if err != nil && !Transient(err) {
			return nil, err
		}
		for _, guest := range guests {
			if i, listed := slices.BinarySearchFunc(all, guest, byID); listed {
				guest.Pool, guest.HAState = all[i].Pool, all[i].HAState
				all[i] = guest
			} else {
				all = slices.Insert(all, i, guest)
			}
		}
	}
	return all, nil
}

// GuestConfig is a guest's config, with the changes that wait for it to stop.
type GuestConfig struct {
	Current, Pending map[string]string
	// Removing lists the keys whose removal is pending, sorted.
	Removing []string
	// Digest makes a write fail if the config has changed since.
	Digest string
}

// IsPending reports whether a change or a removal of the key waits for the guest to stop.
func (g GuestConfig) IsPending(key string) bool {
	return g.Pending[key] != "" || slices.Contains(g.Removing, key)
}

// GuestConfig reads a guest's config.
func (c *Client) GuestConfig(ctx context.Context, guest Guest) (GuestConfig, error) {
	var rows []struct {
		Key            string
		Value, Pending *Text
		Delete         Int
	}
	if err := c.Get(ctx, guest.Path("pending"), nil, &rows); err != nil {
		return GuestConfig{}, err
	}
	config := GuestConfig{Current: map[string]string{}, Pending: map[string]string{}}
	for _, row := range rows {
		if row.Value != nil {
			config.Current[row.Key] = string(*row.Value)
		}
		switch {
		case row.Delete != 0, row.Pending != nil && strings.TrimSpace(string(*row.Pending)) == "":
			config.Removing = append(config.Removing, row.Key)
		case row.Pending != nil:
			config.Pending[row.Key] = string(*row.Pending)
		}
	}
	slices.Sort(config.Removing)
	config.Digest = config.Current["digest"]
	return config, nil
}

// SourceConfig returns the config that a clone would copy: the one in effect, or a snapshot's. Clones of one source share
// a reading until the next write to any guest, whatever Stale says. Callers must not change it.
func (c *Client) SourceConfig(ctx context.Context, guest Guest, snapshot string) (map[string]Text, error) {
	path := guest.Path("config")
	return cached(notStale(ctx), c, path+"@"+snapshot, aboutGuests, func(ctx context.Context) (config map[string]Text, err error) {
		err = c.Get(ctx, path, Params{}.SetBool("current", snapshot == "").SetNonEmpty("snapshot", snapshot), &config)
		return config, err
	})
}

// Snapshot is an entry in a guest's list of snapshots.
type Snapshot struct {
	Name        string
	Description Text
	Time        Int  `json:"snaptime"`
	HasMemory   Bool `json:"vmstate"`
	// State is set while the snapshot is being taken or deleted, and if that failed half way.
	State string `json:"snapstate"`
}

// Snapshots lists a guest's snapshots.
func (c *Client) Snapshots(ctx context.Context, guest Guest) ([]Snapshot, error) {
	var all []Snapshot
	err := c.Get(ctx, guest.Path("snapshot"), nil, &all)
	return slices.DeleteFunc(all, func(s Snapshot) bool { return s.Name == "current" }), err
}

// SnapshotHolding returns the name of a snapshot of the guest that has the volume, or "".
func (c *Client) SnapshotHolding(ctx context.Context, guest Guest, volume VolumeID) (string, error) {
	snapshots, err := c.Snapshots(ctx, guest)
	for _, snapshot := range snapshots {
		var config map[string]Text
		if err := c.Get(ctx, guest.Path("snapshot", snapshot.Name, "config"), nil, &config); err != nil {
			return "", err
		}
		for key, text := range config {
			if holds(key, string(text), volume) {
				return snapshot.Name, nil
			}
		}
	}
	return "", err
}

// holds reports whether an entry of a guest's config names the volume.
func holds(key, text string, volume VolumeID) bool {
	return key != "description" && ParseProps(text).Get("", "file", "volume") == string(volume)
}

// Holder is a guest that has a volume attached, or will once it has stopped.
type Holder struct {
	Guest  Guest
	Config GuestConfig
	// Key is the slot. InEffect is false while the volume is only pending there.
	Key      string
	InEffect bool
}

// Holders returns the guests that hold a node's volume or file, by id, each with one of the slots that it is in.
// Proxmox keeps no index of that, so it takes a request for each guest.
func (c *Client) Holders(ctx context.Context, node string, volume VolumeID) ([]Holder, error) {
	var mu sync.Mutex
	var holders []Holder
	err := c.EachGuestThatSees(ctx, node, volume, func(guest Guest) error {
		config, err := c.GuestConfig(ctx, guest)
		for _, key := range slices.Concat(slices.Sorted(maps.Keys(config.Current)), slices.Sorted(maps.Keys(config.Pending))) {
			if inEffect := holds(key, config.Current[key], volume); !strings.HasPrefix(key, "unused") && (inEffect || holds(key, config.Pending[key], volume)) {
				mu.Lock()
				defer mu.Unlock()
				holders = append(holders, Holder{guest, config, key, inEffect})
				break
			}
		}
		return err
	})
	slices.SortFunc(holders, func(a, b Holder) int { return cmp.Compare(a.Guest.ID, b.Guest.ID) })
	return holders, err
}

// EachGuestThatSees calls visit, several at a time, for each guest that could attach a node's volume. It passes over one that has just left its node.
func (c *Client) EachGuestThatSees(ctx context.Context, node string, volume VolumeID, visit func(Guest) error) error {
	resources, err := c.Resources(ctx)
	if err != nil {
		return err
	}
	storage, _, _ := c.Storage(ctx, node, volume.Storage())
	var all errgroup.Group
	all.SetLimit(8)
	for _, guest := range resources.Guests {
		if guest.Node == node || storage.Shared {
			all.Go(func() error {
				if err := visit(guest); !errors.Is(err, ErrGuestNotOnNode) {
					return err
				}
				return nil
			})
		}
	}
	return all.Wait()
}
