package connection

import "sync"

// Kind is a kind of object that a guest can depend on.
type Kind string

// The kinds. Files and volumes are named by volume id, templates by guest id
// and by name, mappings as "pci/NAME", and ACLs by path.
const (
	File     Kind = "file"
	Bridge   Kind = "bridge"
	Pool     Kind = "pool"
	Storage  Kind = "storage"
	Template Kind = "template"
	Mapping  Kind = "mapping"
	Volume   Kind = "volume"
	ACL      Kind = "ACL"
)

// Planned is a set of objects that are about to be created. A resource is
// planned after those it refers to, so it can tell "not yet" from a typo.
// The zero value is ready, and safe for concurrent use.
type Planned struct {
	objects sync.Map // of plannedObject
	kinds   sync.Map // of Kind
}

type plannedObject struct {
	kind Kind
	name string
}

// Add records an object. An empty name stands for one not known until apply.
func (p *Planned) Add(kind Kind, name string) {
	p.objects.Store(plannedObject{kind, name}, true)
	p.kinds.Store(kind, true)
}

// Has reports whether the object is planned, or one of its kind that may turn
// out to have that name.
func (p *Planned) Has(kind Kind, name string) bool {
	_, named := p.objects.Load(plannedObject{kind, name})
	_, unnamed := p.objects.Load(plannedObject{kind, ""})
	return named || unnamed
}

// HasAny reports whether any object of the kind is planned.
func (p *Planned) HasAny(kind Kind) bool {
	_, ok := p.kinds.Load(kind)
	return ok
}
