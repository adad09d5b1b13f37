package guest

import (
	"sync"

	"github.com/hashicorp/terraform-plugin-framework/resource/schema"

	"terraform.local/pve/proxmox/internal/area/container"
	"terraform.local/pve/proxmox/internal/area/vm"
	"terraform.local/pve/proxmox/internal/engine/guest"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/provider/connection"
	"terraform.local/pve/proxmox/internal/provider/rows"
)

// Type is a kind of guest under its name in Terraform.
type Type struct {
	name   string
	kind   guest.Kind
	schema func() schema.Schema
}

// VM is the type of proxmox_vm.
var VM = newType("vm", vm.Kind{}, "A QEMU virtual machine or template. It manages what you write and only that, changes in place whatever Proxmox can, and never frees a disk unless told to.")

// Container is the type of proxmox_container.
var Container = newType("container", container.Kind{}, "An LXC container or template. It manages what you write and only that, changes in place whatever Proxmox can, and never frees a volume unless told to.")

// Types holds every type of guest.
var Types = []*Type{VM, Container}

func newType(name string, kind guest.Kind, doc string) *Type {
	return &Type{name: name, kind: kind, schema: sync.OnceValue(func() schema.Schema { return rows.Schema(doc, kind.Traits().Rows, describe) })}
}

// Name returns the type's name in a configuration.
func (t *Type) Name() string { return "proxmox_" + t.name }

// Kind returns the type's kind.
func (t *Type) Kind() guest.Kind { return t.kind }

func (t *Type) rows() option.Rows { return t.kind.Traits().Rows }

// RunOf returns what all guests of a configured provider share.
func RunOf(c *connection.Connection) *guest.Run {
	return connection.Shared(c, func() *guest.Run { return guest.NewRun(c.Client, c.MaxRestarts) })
}

func (t *Type) manager(c *connection.Connection) guest.Manager {
	return guest.Manager{Run: RunOf(c), Kind: t.kind}
}

// describe adds to a row's description when its change reaches a running guest.
func describe(row *option.Option) string {
	text, spec := rows.Plain(row), row.Spec
	switch {
	case spec.Role != option.Stored || row.IsGroup() || spec.Derive != nil || spec.Plug == option.Live || spec.Fixed || row.Name == "vm_id":
		return text
	case spec.Plug == "":
		return text + " A change takes a restart."
	}
	return text + " A change takes a restart unless `hotplug` has `" + string(spec.Plug) + "`."
}
