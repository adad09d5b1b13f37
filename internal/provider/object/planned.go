package object

import (
	"terraform.local/pve/proxmox/internal/area/access"
	"terraform.local/pve/proxmox/internal/area/mapping"
	"terraform.local/pve/proxmox/internal/area/network"
	"terraform.local/pve/proxmox/internal/area/storage"
	"terraform.local/pve/proxmox/internal/engine/object"
	"terraform.local/pve/proxmox/internal/provider/connection"
)

// needed says under which name guests look for each kind of object that they can depend on.
var needed = map[*object.Kind]struct {
	as                connection.Kind
	prefix, attribute string
}{
	access.Pool:       {connection.Pool, "", "name"},
	access.ACL:        {connection.ACL, "", "path"},
	storage.Storage:   {connection.Storage, "", "name"},
	network.Bridge:    {connection.Bridge, "", "name"},
	network.Vnet:      {connection.Bridge, "", "name"},
	mapping.PCI:       {connection.Mapping, "pci/", "name"},
	mapping.USB:       {connection.Mapping, "usb/", "name"},
	mapping.Directory: {connection.Mapping, "dir/", "name"},
}

// announce tells the guests' plan checks of an object that is about to be made or changed.
func announce(planned *connection.Planned, kind *object.Kind, change object.Change) {
	need, ok := needed[kind]
	if !ok || change.Planned.IsNull() || change.Planned.Equal(change.Prior) {
		return
	}
	name := kind.Rows.Find(need.attribute).Encode(change.Planned.Get(need.attribute))
	if name != "" {
		name = need.prefix + name
	}
	planned.Add(need.as, name)
}
