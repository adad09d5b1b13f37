package contract

import (
	"context"
	"slices"
	"strconv"
	"strings"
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
	RefBridge     option.Reference = "bridge"    // a vnet too
	RefInterface  option.Reference = "interface" // see InterfaceRef
	RefPool       option.Reference = "pool"
	RefACL        option.Reference = "ACL" // by id
	RefRealm      option.Reference = "realm"
	RefUser       option.Reference = "user" // by id
	RefBackupJob  option.Reference = "backup job"
	RefPCIMapping option.Reference = "pci"
	RefUSBMapping option.Reference = "usb"
	RefDirMapping option.Reference = "dir"
	RefCPUModel   option.Reference = "CPU model" // with its prefix
)

// Ref names an object in the cluster. An empty Name may be any object of the kind.
type Ref struct {
	Kind option.Reference
	Name string
}

// GuestRef names the guest with an id.
func GuestRef(id int) Ref { return Ref{RefGuest, strconv.Itoa(id)} }

// InterfaceRef names a bridge, bond or VLAN of one node. Among the objects that something uses, the node may be EveryNode.
func InterfaceRef(node, name string) Ref { return Ref{RefInterface, node + "/" + name} }

// EveryNode stands for all nodes in an InterfaceRef.
const EveryNode = "*"

// isAmong reports whether the object is one of those that something uses.
func (r Ref) isAmong(uses []Ref) bool {
	_, name, _ := strings.Cut(r.Name, "/")
	return slices.Contains(uses, r) || r.Kind == RefInterface && slices.Contains(uses, InterfaceRef(EveryNode, name))
}

// onAnyNode is the same for an interface on one node and on EveryNode.
func (r Ref) onAnyNode() Ref {
	if _, name, _ := strings.Cut(r.Name, "/"); r.Kind == RefInterface {
		return InterfaceRef(EveryNode, name)
	}
	return r
}

// UnnumberedGuest is what a new guest provides whose id is not known yet.
var UnnumberedGuest = Ref{Kind: "guest without an id"}

// Plans records what the resources of a run have in state, and what they are going to write and destroy.
// The CLI plans a resource after those that it refers to, so a check can tell "not made yet" from a misspelling.
// It knows only what the CLI has asked about so far: in an apply, that is only resources that change.
// The zero value is ready, and safe for concurrent use.
type Plans struct {
	mu    sync.Mutex
	facts map[Ref]fact
	// unnamed has, by kind, all facts about objects whose names are not known yet.
	unnamed map[option.Reference]fact
	// writtenKinds has the kind of each object that is written.
	writtenKinds map[option.Reference]bool
	// uses has what each planned object goes on using, and removals the objects with a Usage that are destroyed.
	uses     map[Ref]usesOf
	removals map[Ref]removal
	// These spare a plan from going through all uses or all removals. An object is a key as onAnyNode spells it.
	usersByObject, removalsByObject, removalsByUser index
	// revisions has the content of each object that tells it.
	revisions map[Ref]Revision
	// identities has the pve.Identity of each guest that a resource of the run has proved to be its own.
	identities map[int][]string
}

// fact is a set of the things that can be known about an object.
type fact uint8

const (
	inState fact = 1 << iota
	written
	destroyed
	created   // it is written, and not in its resource's state
	replacing // it is created by the resource that destroys its predecessor
	takenOver
	doubted // its apply will fail, as things stand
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
		if ref.Name == "" || strings.HasSuffix(ref.Name, ":") {
			put(&p.unnamed, ref.Kind, p.unnamed[ref.Kind]|f)
		}
		p.writtenKinds[ref.Kind] = p.writtenKinds[ref.Kind] || f&written != 0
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

// Creates reports whether the run creates the object with a resource other than the one that has it in state.
func (p *Plans) Creates(ref Ref) bool { return p.has(created, ref) && !p.has(replacing, ref) }

// IsNew reports whether the run creates the object, which may be in place of another.
func (p *Plans) IsNew(ref Ref) bool { return p.has(created, ref) }

// NoteTakenOver records that a resource's guest is gone, and that its id is another's.
func (p *Plans) NoteTakenOver(id int) { p.note(takenOver, GuestRef(id)) }

// IsTakenOver returns what NoteTakenOver has recorded.
func (p *Plans) IsTakenOver(id int) bool { return p.has(takenOver, GuestRef(id)) }

// Doubts reports whether the plan of the object found something that will stop its apply.
func (p *Plans) Doubts(ref Ref) bool { return p.has(doubted, ref) }

// DoubtsUnnamed is Doubts for any object of a kind whose name is not known yet.
func (p *Plans) DoubtsUnnamed(kind option.Reference) bool { return p.anyUnnamed(doubted, kind) }

func (p *Plans) anyUnnamed(f fact, kind option.Reference) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.unnamed[kind]&f != 0
}

// Writes reports whether the run creates or changes the object, or one of its kind whose name is not known yet.
func (p *Plans) Writes(ref Ref) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	storage, _, _ := strings.Cut(ref.Name, ":")
	return ref.Name == "" && p.writtenKinds[ref.Kind] || (p.facts[ref]|p.facts[Ref{Kind: ref.Kind}]|p.facts[Unnamed(ref.Kind, storage)])&written != 0
}

// Unnamed is what a file or a volume provides of which only the storage is known yet.
func Unnamed(kind option.Reference, storage string) Ref { return Ref{kind, storage + ":"} }

// Claim takes a name that the provider chose itself, such as a free guest id. It reports false if another resource of the run writes it.
func (p *Plans) Claim(ref Ref) bool { return p.note(written, ref) }

// withoutMissing drops the problems about a missing object that the run creates, and returns those objects too.
func (p *Plans) withoutMissing(problems Problems) (rest Problems, awaited []Ref) {
	for _, problem := range problems {
		if problem.Missing.Kind != "" && p.Writes(problem.Missing) {
			awaited = append(awaited, problem.Missing)
		} else {
			rest = append(rest, problem)
		}
	}
	return rest, awaited
}

// Revision tells one content of an object from another. Now is null for a new object, and Planned may be unknown.
type Revision struct {
	Now, Planned option.Value
	// Preview may be set for a file that the apply stores.
	Preview Preview
}

// Preview reads a file from its origin, which can take minutes. It returns the size of a disk image as a
// guest would see it, or 0 if that cannot be told, and an error only if storing the file is bound to fail.
type Preview func(ctx context.Context) (option.Size, error)

// HasNewFile reports whether the run is known to create a file, or to give one other content.
func (p *Plans) HasNewFile() bool {
	if p.anyUnnamed(created, RefFile) {
		return true
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, revision := range p.revisions {
		if revision.Planned.IsSet() && !revision.Planned.Equal(revision.Now) {
			return true
		}
	}
	return false
}

// SetRevision records the content that an object has, and that the plan gives it.
func (p *Plans) SetRevision(ref Ref, revision Revision) {
	p.mu.Lock()
	defer p.mu.Unlock()
	put(&p.revisions, ref, revision)
}

// Revision returns what SetRevision has recorded.
func (p *Plans) Revision(ref Ref) (Revision, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	revision, found := p.revisions[ref]
	return revision, found
}

// SetIdentity records that the guest with an id and a pve.Identity belongs to a resource of this run. With nil it no longer does.
func (p *Plans) SetIdentity(id int, identity []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	put(&p.identities, id, identity)
}

// Identity returns what SetIdentity has recorded.
func (p *Plans) Identity(id int) (identity []string, found bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.identities[id], p.identities[id] != nil
}

// noteUses records the plan of a user, and returns the earlier removals of what it has now or goes on using.
func (p *Plans) noteUses(user User, uses []Ref) map[Ref]removal {
	p.mu.Lock()
	defer p.mu.Unlock()
	put(&p.uses, user.Ref, usesOf{user, uses})
	met := p.lockedRemovalsUnder(user.Ref)
	for _, used := range uses {
		p.usersByObject.add(used.onAnyNode(), user.Ref)
		for object := range p.removalsByObject[used.onAnyNode()] {
			if object.isAmong(uses) {
				met[object] = p.removals[object]
			}
		}
	}
	return met
}

// removalsUnder returns the removals of what a user has now.
func (p *Plans) removalsUnder(user Ref) map[Ref]removal {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.lockedRemovalsUnder(user)
}

func (p *Plans) lockedRemovalsUnder(user Ref) map[Ref]removal {
	found := map[Ref]removal{}
	for object := range p.removalsByUser[user] {
		found[object] = p.removals[object]
	}
	return found
}

// noteRemoval records a removal, and returns the users that were planned before it and go on using the object.
func (p *Plans) noteRemoval(object Ref, gone removal) (keeping []User) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, user := range p.removals[object].users {
		delete(p.removalsByUser[user.Ref], object)
	}
	put(&p.removals, object, gone)
	p.removalsByObject.add(object.onAnyNode(), object)
	for _, user := range gone.users {
		p.removalsByUser.add(user.Ref, object)
	}
	for user := range p.usersByObject[object.onAnyNode()] {
		if uses := p.uses[user]; object.isAmong(uses.objects) {
			keeping = append(keeping, uses.user)
		}
	}
	slices.SortFunc(keeping, func(a, b User) int { return strings.Compare(a.Label, b.Label) })
	return keeping
}

// IsPlanned reports whether the plan of a user is known.
func (p *Plans) IsPlanned(user Ref) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	_, planned := p.uses[user]
	return planned
}

// LetsGo reports whether the plan destroys a user, or changes it to do without an object.
func (p *Plans) LetsGo(user, object Ref) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	uses, planned := p.uses[user]
	return (planned || p.facts[user]&destroyed != 0) && !slices.Contains(uses.objects, object)
}

type usesOf struct {
	user    User
	objects []Ref
}

// index has a set of objects under each key.
type index map[Ref]map[Ref]bool

func (i *index) add(key, member Ref) {
	members := (*i)[key]
	put(&members, member, true)
	put(i, key, members)
}

func put[M ~map[K]V, K comparable, V any](m *M, key K, value V) {
	if *m == nil {
		*m = M{}
	}
	(*m)[key] = value
}
