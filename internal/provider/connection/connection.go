// Package connection holds what a configured provider gives its resources.
package connection

import (
	"errors"
	"reflect"
	"sync"

	"terraform.local/pve/proxmox/internal/pve"
	"terraform.local/pve/proxmox/internal/sshfile"
)

// ErrUnknownArguments is how every request fails while Connection.Unknown holds.
var ErrUnknownArguments = errors.New("the provider's arguments are not known until apply")

// Connection belongs to one configured provider, and is shared by all of its
// resources. It is safe for concurrent use.
type Connection struct {
	// Client is never nil.
	Client *pve.Client
	// Password is the login's own, which PVE asks for again before it changes a user's.
	Password string
	// Unknown is set during a plan in which the endpoint or the credentials
	// depend on something not yet applied. Read should then keep the state,
	// and planning should skip its checks against the cluster.
	Unknown bool
	// SSH is nil when SSH is not configured, or when SSHUnknown says that its
	// settings are not known until apply.
	SSH        *sshfile.Config
	SSHUnknown bool
	// MaxRestarts limits the guests that restart at once. Zero is no limit.
	MaxRestarts int
	// Planned records what this process has planned to create.
	Planned Planned

	shared sync.Map // by type, a function that returns the one value of that type
}

// Shared returns the connection's one value of type T, which create makes on
// first use. An area keeps its own state in it, under a type of its own.
func Shared[T any](c *Connection, create func() T) T {
	stored, _ := c.shared.LoadOrStore(reflect.TypeFor[T](), sync.OnceValue(create))
	return stored.(func() T)()
}
