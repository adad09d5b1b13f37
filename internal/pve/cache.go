package pve

import (
	"context"
	"errors"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// topics is a set of the subjects that a cached list can be about.
type topics uint8

const (
	aboutGuests  topics = 1 << iota // guests and nodes
	aboutStorage                    // storages and their content
	aboutAccess                     // permissions, which follow pool members
	aboutSetup                      // bridges, pools, mappings
	aboutPlaces                     // which guests there are, and on which nodes

	// aboutNothing marks what no write changes.
	aboutNothing topics = 0
	guestChanges        = aboutGuests | aboutPlaces | aboutStorage | aboutAccess
	anyChanges          = guestChanges | aboutSetup
)

var nodeWrite = regexp.MustCompile(`^/nodes/[^/]+/(?:(storage)/|(?:qemu|lxc)(?:$|/[^/]+(?:/(status|agent|firewall)/)?))`)

var entryWrite = regexp.MustCompile(`^/access/acl$|^/cluster/ha/resources(/[^/]+)?$`)

// changedBy says which lists a write to path can make stale.
func changedBy(path string) topics {
	switch m := nodeWrite.FindStringSubmatch(path); {
	case entryWrite.MatchString(path):
		return anyChanges &^ aboutPlaces
	case m == nil:
		return anyChanges
	case m[1] != "":
		return aboutStorage
	case m[2] == "firewall":
		return aboutGuests
	case m[2] != "":
		return aboutGuests | aboutPlaces
	}
	return guestChanges
}

func changedByTask(task UPID) topics {
	switch {
	case task.Type == "download" || task.Type == "imgcopy" || task.Type == "imgdel":
		return aboutStorage
	case strings.HasPrefix(task.Type, "qm") || strings.HasPrefix(task.Type, "vz") || task.Type == "resize":
		return guestChanges
	}
	return anyChanges
}

// cache shares each list among concurrent and later callers. Dropping a list
// also disowns a fetch in flight, which may have been answered before a write.
type cache struct {
	mu      sync.Mutex
	entries map[string]*cacheEntry
	latest  sync.Map // the last value fetched under each key, dropped or not
}

type staleKey struct{}

// Stale lets cached lists be served even if a write has changed them since.
// It suits a check that is repeated on fresh lists before it refuses anything,
// and spares a large apply from fetching every list again for every guest.
func Stale(ctx context.Context) context.Context { return context.WithValue(ctx, staleKey{}, true) }

// notStale undoes Stale.
func notStale(ctx context.Context) context.Context { return context.WithValue(ctx, staleKey{}, nil) }

type cacheEntry struct {
	about topics
	done  chan struct{}
	value any
	err   error
}

func (c *cache) drop(changed topics) {
	c.dropIf(func(_ string, e *cacheEntry) bool { return e.about&changed != 0 })
}

func (c *cache) dropIf(stale func(string, *cacheEntry) bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.entries, stale)
}

// Forget drops the cached view, for changes that this client did not make or
// made outside the API. Its own writes and tasks drop what they affect.
func (c *Client) Forget() { c.cache.drop(anyChanges) }

// cached returns the value under key, fetching it if nobody has. The value is
// shared: callers must not change it.
func cached[T any](ctx context.Context, c *Client, key string, about topics, fetch func(context.Context) (T, error)) (T, error) {
	if latest, found := c.cache.latest.Load(key); found && ctx.Value(staleKey{}) != nil {
		value, _ := latest.(T)
		return value, nil
	}
	c.cache.mu.Lock()
	entry, found := c.cache.entries[key]
	if !found {
		entry = &cacheEntry{about: about, done: make(chan struct{})}
		if c.cache.entries == nil {
			c.cache.entries = map[string]*cacheEntry{}
		}
		c.cache.entries[key] = entry
		go func() {
			defer close(entry.done)
			// Others wait for it too, so it outlives the caller that began it.
			entry.value, entry.err = fetch(context.WithoutCancel(ctx))
			if entry.err == nil {
				c.cache.latest.Store(key, entry.value)
			}
			// A refusal is an answer; any other failure is worth another try.
			if entry.err != nil && !errors.Is(entry.err, ErrForbidden) {
				c.cache.dropIf(func(_ string, e *cacheEntry) bool { return e == entry })
			}
		}()
	}
	c.cache.mu.Unlock()

	select {
	case <-entry.done:
		value, _ := entry.value.(T)
		return value, entry.err
	case <-ctx.Done():
		var none T
		return none, ctx.Err()
	}
}

// sharedList fetches rows of type R, and caches them converted and sorted.
func sharedList[R, T any](ctx context.Context, c *Client, path string, params Params, about topics, convert func(R) T, order func(a, b T) int) ([]T, error) {
	return cached(ctx, c, path+"?"+url.Values(params).Encode(), about, func(ctx context.Context) ([]T, error) {
		var rows []R
		if err := c.Get(ctx, path, params, &rows); err != nil {
			return nil, err
		}
		list := make([]T, len(rows))
		for i, row := range rows {
			list[i] = convert(row)
		}
		slices.SortFunc(list, order)
		return list, nil
	})
}

// cachedList is sharedList with a copy, which the caller can filter and sort in place.
func cachedList[R, T any](ctx context.Context, c *Client, path string, params Params, about topics, convert func(R) T, order func(a, b T) int) ([]T, error) {
	list, err := sharedList(ctx, c, path, params, about, convert, order)
	return slices.Clone(list), err
}

func find[T any](list []T, match func(T) bool) (found T, ok bool) {
	if i := slices.IndexFunc(list, match); i >= 0 {
		return list[i], true
	}
	return found, false
}
