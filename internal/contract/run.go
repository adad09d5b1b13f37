package contract

import (
	"crypto/rand"
	"errors"
	"reflect"
	"sync"

	"terraform.local/pve/proxmox/internal/pve"
	"terraform.local/pve/proxmox/internal/sshfile"
)

// ErrUnknownArguments is how every request fails while Run.Unknown holds.
var ErrUnknownArguments = errors.New("the provider's arguments are not known until apply")

// Run is what the resources of one configured provider share, during one plan or one apply. It is safe for concurrent use.
type Run struct {
	// Client is never nil.
	Client *pve.Client
	// Password is the login's own, which Proxmox asks for again before it changes a user's.
	Password string
	// Unknown is set during a plan in which the endpoint or the credentials depend on
	// something not yet applied. Planning then skips its checks against the cluster.
	Unknown bool
	// DestroysAfterRefresh says that the CLI is destroying everything, and has had another run refresh it just before.
	DestroysAfterRefresh bool
	// SSH is nil when SSH is not configured, or when SSHUnknown says that its settings are not known until apply.
	SSH        *sshfile.Config
	SSHUnknown bool
	// MaxRestarts limits the guests that restart at once. Zero is no limit.
	MaxRestarts int
	// AutoIDs is where a guest without a vm_id gets its id. If it is zero, Proxmox chooses.
	AutoIDs IDRange
	// Plans says what the run's other resources are going to do.
	Plans Plans
	// Notes reach the runs that follow in the same folder.
	Notes Notebook

	activity  activity
	objects   inventory
	followUps followUps
	// atClose has the functions that Close calls.
	atClose sync.Map
	shared  sync.Map // by type, a function that returns the one value of that type
}

// IDRange is the guest ids from Start to End, both included.
type IDRange struct{ Start, End int }

// IsZero reports whether no range is set.
func (r IDRange) IsZero() bool { return r == IDRange{} }

// Has reports whether the id is in the range.
func (r IDRange) Has(id int) bool { return !r.IsZero() && r.Start <= id && id <= r.End }

// LastAutoID is where an IDRange ends at the latest. The ids above it are for the temporary owners of volumes.
const LastAutoID = 899999999

type runID string

// ID tells this run from all others.
func (r *Run) ID() string { return string(Shared(r, func() runID { return runID(rand.Text()) })) }

// AtClose has a function called when the CLI ends the run in order, and so has taken in the results of all calls.
func (r *Run) AtClose(do func()) { r.atClose.Store(&do, true) }

// Close ends the run. It is not called if the CLI is killed.
func (r *Run) Close() {
	for do := range r.atClose.Range {
		(*do.(*func()))()
	}
}

// Shared returns the run's one value of type T, which create makes on first use.
// An engine or an area keeps its own state for the run in it, under a type of its own.
func Shared[T any](run *Run, create func() T) T {
	stored, found := run.shared.Load(reflect.TypeFor[T]())
	if !found {
		stored, _ = run.shared.LoadOrStore(reflect.TypeFor[T](), sync.OnceValue(create))
	}
	return stored.(func() T)()
}
