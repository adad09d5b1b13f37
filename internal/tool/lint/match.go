package lint

import (
	"slices"
	"strconv"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/tool/tfconfig"
	"terraform.local/pve/proxmox/internal/tool/tfschema"
)

// An instance is a resource that the CLI is planning. The CLI does not say which, so it is known by its values alone.
// Where those leave a doubt, it matches.
type instance struct {
	typeName string
	config   option.Value
	blocks   map[*hclsyntax.Block]bool
}

// holds returns where the instance may have the use's object.
func (i instance) holds(u use) (option.Path, bool) {
	if u.block.Labels[0] != i.typeName {
		return nil, false
	}
	if _, done := i.blocks[u.block]; !done {
		i.blocks[u.block] = i.comesFrom(u.block.Body)
	}
	if !i.blocks[u.block] {
		return nil, false
	}
	return u.search(i.config, nil)
}

func (i instance) comesFrom(body *hclsyntax.Body) bool {
	for _, name := range []string{"name", "hostname", "vm_id"} {
		if differs(constantOf(tfconfig.Argument(body, name)), i.config.Get(name)) {
			return false
		}
	}
	// ignore_changes adds values from the state.
	if body.Attributes["lifecycle"] != nil || slices.ContainsFunc(body.Blocks, func(b *hclsyntax.Block) bool { return b.Type == "lifecycle" }) {
		return true
	}
	for name, shape := range tfschema.Of("resource", i.typeName).Fields {
		if !shape.IsBlock() && body.Attributes[name] == nil && i.config.Get(name).IsSet() {
			return false
		}
	}
	return true
}

// search looks for the object in the value at a start of its path.
func (u use) search(v option.Value, at option.Path) (option.Path, bool) {
	switch {
	case v.IsNull():
		return nil, false
	case v.IsUnknown():
		return u.path, true
	case len(at) == len(u.path):
		return at, u.object.merged || u.agrees(v)
	}
	names := []string{u.path[len(at)]}
	if names[0] == anySlot {
		names = v.Names()
	}
	for _, name := range names {
		if path, found := u.search(v.Get(name), at.Child(name)); found {
			return path, true
		}
	}
	return nil, false
}

func (u use) agrees(v option.Value) bool {
	for name := range u.shape.Fields {
		if f := u.object.fields[name]; f != nil && differs(f.constant, v.Get(name)) {
			return false
		}
	}
	return !v.Get(u.unset).IsSet()
}

// differs reports whether a value cannot be the constant. A variable's type may have dropped it, and a boolean has many spellings.
func differs(constant string, v option.Value) bool {
	if constant == "" || !v.IsSet() || v.Text() == constant || v.Text() == "0" || v.Text() == "1" {
		return false
	}
	written, err := strconv.ParseFloat(constant, 64)
	given, _ := strconv.ParseFloat(v.Text(), 64)
	return err != nil || written != given
}
