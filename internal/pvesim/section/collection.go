package section

import (
	"maps"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
)

// Verb names a write, as PVE's error messages do.
type Verb string

// The three writes.
const (
	Create Verb = "create"
	Update Verb = "update"
	Delete Verb = "delete"
)

// Change is one write on its way to the file.
type Change struct {
	*core.Request
	Verb     Verb
	ID, Type string
	// Settings are the options that were sent, and Removed those named in "delete".
	Settings api.Params
	Removed  []string
	// Old is nil before a create, and New is nil after a delete.
	Old, New api.Params
	// File is the file before the write.
	File File
	// Reply is the data of the answer.
	Reply any
}

// Other returns the id of another entry that matches, or "".
func (c *Change) Other(matches func(entry api.Params) bool) string {
	return c.File.Find(func(id string, entry api.Params) bool { return id != c.ID && matches(entry) })
}

// Collection is a file that the API edits with POST, PUT and DELETE.
type Collection struct {
	Table
	// Path is the collection's. An entry is at Path/{Key}.
	Path, Key string
	KeyProp   api.Prop
	// Allow gives the declared permission of each write.
	Allow map[Verb]core.Permission
	// Params declares parameters of a write that are no options, or replaces
	// the declaration of one.
	Params map[Verb]api.Schema
	// Load returns the file. A write changes it in place.
	Load func(c *core.Cluster) File
	// Locked runs a write under the file's lock and words its failure.
	Locked func(c *Change, write func() error) error
	// Exists and Missing are the errors for an id, with a %s for it.
	Exists, Missing string
	// DeleteIsIdempotent lets the deletion of a missing entry succeed.
	DeleteIsIdempotent bool
	// ChecksInLock says that a new entry's options are checked inside Locked.
	ChecksInLock bool

	// Begin runs first, outside the lock. It may change ID and Settings.
	Begin func(c *Change) error
	// Prepare runs once the type is known, before Settings are checked against it.
	Prepare func(c *Change) error
	// Check runs last before the write. It may refuse it or change New.
	Check func(c *Change) error
	// Saved runs after the write.
	Saved func(c *Change)
}

// Locking makes a Collection.Locked that takes a cluster lock. With a prefix
// function, any failure becomes a 500 that starts with its text.
func Locking(lock string, prefix func(Verb) string) func(*Change, func() error) error {
	return func(c *Change, write func() error) error {
		err := c.WithClusterLock(lock, write)
		if err == nil || prefix == nil {
			return err
		}
		return api.Failf("%s: %v", prefix(c.Verb), err)
	}
}

// EntryPath is the route of one entry.
func (col *Collection) EntryPath() string { return col.Path + "/{" + col.Key + "}" }

// KeySchema declares the id.
func (col *Collection) KeySchema() api.Schema { return api.Schema{col.Key: col.KeyProp.Required()} }

// AddWrites declares the three writes.
func (col *Collection) AddWrites(rt *core.Router) {
	create := col.Props.With(col.KeySchema())
	if len(col.Types) > 1 {
		create["type"] = col.TypeProp().Required()
	}
	update := col.EditableProps().With(col.KeySchema(), api.Schema{
		"digest": api.Digest(),
		"delete": api.String().List(api.ConfigID).MaxLen(4096),
	})
	rt.Post(col.Path, col.Allow[Create], create.With(col.Params[Create]), col.handler(Create, col.create))
	rt.Put(col.EntryPath(), col.Allow[Update], update.With(col.Params[Update]), col.handler(Update, col.update))
	rt.Delete(col.EntryPath(), col.Allow[Delete], col.KeySchema().With(col.Params[Delete]), col.handler(Delete, col.remove))
}

func (col *Collection) handler(verb Verb, write func(*Change) error) core.Handler {
	return func(r *core.Request) (any, error) {
		c := &Change{Request: r, Verb: verb, ID: r.Params[col.Key], Type: r.Params["type"], Removed: r.Params.List("delete")}
		c.Settings = maps.Clone(r.Params)
		maps.DeleteFunc(c.Settings, func(name, _ string) bool {
			_, isOption := col.Props[name]
			return !isOption
		})
		if err := run(col.Begin, c); err != nil {
			return nil, err
		}
		if err := write(c); err != nil {
			return nil, err
		}
		return c.Reply, nil
	}
}

func run(hook func(*Change) error, c *Change) error {
	if hook == nil {
		return nil
	}
	return hook(c)
}

func (col *Collection) create(c *Change) error {
	if len(col.Types) == 1 {
		for c.Type = range col.Types {
			break
		}
	}
	invalid := run(col.Prepare, c)
	if invalid == nil {
		c.New, invalid = col.Table.New(c.Type, c.Settings)
	}
	if invalid != nil && !col.ChecksInLock {
		return invalid
	}
	return col.Locked(c, func() error {
		if invalid != nil {
			return invalid
		}
		if c.File = col.Load(c.Cluster); c.File[c.ID] != nil {
			return api.Failf(col.Exists, c.ID)
		}
		return col.save(c)
	})
}

func (col *Collection) update(c *Change) error {
	return col.Locked(c, func() (err error) {
		c.File = col.Load(c.Cluster)
		if err := core.CheckDigest(c.Params["digest"], c.File.Digest()); err != nil {
			return err
		}
		if c.Old = c.File[c.ID]; c.Old == nil {
			return api.Failf(col.Missing, c.ID)
		}
		c.Type = c.Old["type"]
		if err := run(col.Prepare, c); err != nil {
			return err
		}
		if c.New, err = col.Edit(c.Old, c.Settings, c.Removed); err != nil {
			return err
		}
		return col.save(c)
	})
}

func (col *Collection) remove(c *Change) error {
	return col.Locked(c, func() error {
		c.File = col.Load(c.Cluster)
		if c.Old = c.File[c.ID]; c.Old == nil && !col.DeleteIsIdempotent {
			return api.Failf(col.Missing, c.ID)
		}
		c.Type = c.Old["type"]
		return col.save(c)
	})
}

func (col *Collection) save(c *Change) error {
	if err := run(col.Check, c); err != nil {
		return err
	}
	if c.New == nil {
		delete(c.File, c.ID)
	} else {
		c.New = col.Stored(c.New)
		c.File[c.ID] = c.New
	}
	if col.Saved != nil {
		col.Saved(c)
	}
	return nil
}
