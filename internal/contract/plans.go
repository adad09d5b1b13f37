package contract

import (
	"strconv"
	"sync"

	"terraform.local/pve/proxmox/internal/option"
)

// The kinds of object that one resource can provide and another can need.
const (
	RefGuest      option.Reference = "guest"      // by id
	RefGuestName  option.Reference = "guest name" // as a clone names its source
	RefFile       option.Reference = "file"       // by volume id
	RefVolume     option.Reference = "volume"     // by volume id
	RefStorage    option.Reference = "storage"
	RefBridge     option.Reference = "bridge" // a vnet too
	RefPool       option.Reference = "pool"
	RefACL        option.Reference = "ACL" // by path
	RefPCIMapping option.Reference = "pci"
	RefUSBMapping option.Reference = "usb"
	RefDirMapping option.Reference = "dir"
)

// Ref names an object in the cluster. An empty Name may be any object of the kind.
type Ref struct {
	Kind option.Reference
	Name string
}

// GuestRef names the guest with an id.
func GuestRef(id int) Ref { return Ref{RefGuest, strconv.Itoa(id)} }

// Plans records what the resources of a run have in state, and what they are going to write and destroy.
// The CLI plans a resource after those that it refers to, so a check can tell "not made yet" from a misspelling.
// It knows only what the CLI has asked about so far: in an apply, that is only resources that change.
// The zero value is ready, and safe for concurrent use.
type Plans struct {
	mu    sync.Mutex
	facts map[Ref]fact
	// writtenKinds has the kind of each object that is written.
	writtenKinds map[option.Reference]bool
}

// fact is a set of the things that can be known about an object.
type fact uint8

const (
	inState fact = 1 << iota
	written
	destroyed
)

// note records a fact about each object, and reports whether it was new for all of them.
func (p *Plans) note(f fact, refs ...Ref) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.facts == nil {
		p.facts, p.writtenKinds = map[Ref]fact{}, map[option.Reference]bool{}
	}
	isNew := true
	for _, ref := range refs {
		isNew = isNew && p.facts[ref]&f == 0
		p.facts[ref] |= f
		p.writtenKinds[ref.Kind] = p.writtenKinds[ref.Kind] || f == written
	}
	return isNew
}

func (p *Plans) has(f fact, ref Ref) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.facts[ref]&f != 0
}

// InState reports whether a resource of this run has the object in its state.
func (p *Plans) InState(ref Ref) bool { return p.has(inState, ref) }

// Destroys reports whether the run destroys or replaces the resource that has the object.
func (p *Plans) Destroys(ref Ref) bool { return p.has(destroyed, ref) }

// Writes reports whether the run creates or changes the object, or one of its kind whose name is not known yet.
func (p *Plans) Writes(ref Ref) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return ref.Name == "" && p.writtenKinds[ref.Kind] || (p.facts[ref]|p.facts[Ref{Kind: ref.Kind}])&written != 0
}

// Claim takes a name that the provider chose itself, such as a free guest id. It reports false if another resource of the run writes it.
func (p *Plans) Claim(ref Ref) bool { return p.note(written, ref) }
