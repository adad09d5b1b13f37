package pve

import (
	"context"
	"errors"
	"time"
)

// placesLifetime is how long a run that writes goes without looking for guests that others have moved or destroyed.
const placesLifetime = 10 * time.Second

// places has each guest's id, type and node.
type places struct {
	byID map[int]Guest
	at   time.Time
}

func (c *Client) places(ctx context.Context) (places, error) {
	return cached(notStale(ctx), c, "places", aboutPlaces, func(ctx context.Context) (places, error) {
		all := places{map[int]Guest{}, time.Now()}
		resources, err := c.Resources(ctx)
		for _, g := range resources.Guests {
			all.byID[g.ID] = Guest{ID: g.ID, Type: g.Type, Node: g.Node}
		}
		return all, err
	})
}

// LocateGuest is FindGuest for a caller that needs only the guest's path. It does not
// fetch the cluster's list again after each write of a firewall, an ACL entry or an HA entry.
func (c *Client) LocateGuest(ctx context.Context, id int) (Guest, error) {
	all, err := c.places(ctx)
	if err == nil && time.Since(all.at) > placesLifetime {
		c.cache.drop(aboutPlaces)
		all, err = c.places(ctx)
	}
	if guest, listed := all.byID[id]; listed || err != nil {
		return guest, err
	}
	return c.FindGuest(ctx, id)
}

// GuestIdentity reads the Identity of the guest that has an id now. Its error can be ErrGone or ErrGuestHidden.
func (c *Client) GuestIdentity(ctx context.Context, id int) (identity []string, err error) {
	read := func(guest Guest) error {
		config, err := c.GuestConfig(ctx, guest)
		identity = Identity(guest.Type, config.Current)
		return err
	}
	guest, err := c.LocateGuest(ctx, id)
	if err == nil {
		err = read(guest)
	}
	if errors.Is(err, ErrGuestNotOnNode) || errors.Is(err, ErrForbidden) {
		c.Forget()
		err = c.ReadGuest(ctx, id, read)
	}
	return identity, err
}
