// Package mapping serves the cluster's PCI, USB and directory mappings, and the
// devices of its nodes. A node has no file system here, so any directory exists.
package mapping

import (
	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
	"terraform.local/pve/proxmox/internal/pvesim/section"
)

// Area is this part of the API.
var Area = core.Area{Routes: routes}

// Kind is what a mapping gives a name to.
type Kind string

// The kinds, named as in API paths.
const (
	PCI       Kind = "pci"
	USB       Kind = "usb"
	Directory Kind = "dir"
)

// rules is what sets one kind apart.
type rules struct {
	// noun is its name in the errors of a create or an update.
	noun string
	// device declares the keys of an item of "map".
	device api.Schema
	flags  string
	// report is the key under which a list shows the result of check-node.
	report string
	match  func(name string, mapping, device api.Params) error
}

const pciPath = `[a-f0-9]{4,}:[a-f0-9]{2}:[a-f0-9]{2}(?:.[a-f0-9])?`

var (
	description = api.String().MaxLen(4096)
	deviceID    = api.String().Pattern(`[0-9A-Fa-f]{4}:[0-9A-Fa-f]{4}`)
	onNode      = api.Schema{"node": api.Node().Required()}
	viewers     = []string{"Mapping.Modify", "Mapping.Use", "Mapping.Audit"}
)

var kinds = map[Kind]rules{
	PCI: {noun: "hardware", flags: "mdev live-migration-capable", report: "checks", match: matchPCI, device: onNode.With(api.Schema{
		"id": deviceID.Required(), "subsystem-id": deviceID, "iommugroup": api.Int(), "description": description,
		"path": api.String().Pattern("(?:" + pciPath + ";)*" + pciPath).Required(),
	})},
	USB: {noun: "hardware", report: "errors", match: matchUSB, device: onNode.With(api.Schema{
		"id": deviceID.Required(), "path": api.String().Pattern(`\d+-\d+(\.\d+)*`), "description": description,
	})},
	Directory: {noun: "directory", report: "checks", match: func(string, api.Params, api.Params) error { return nil }, device: onNode.With(api.Schema{
		"path": api.String().Required().Format(api.Matching(`/[^;,=()].*`,
			"Value does not look like a valid absolute path. These symbols are currently not allowed in path: ;,=()")),
	})},
}

type state struct{ files map[Kind]section.File }

func (k Kind) load(c *core.Cluster) section.File {
	st := core.State[state](c)
	if st.files == nil {
		st.files = map[Kind]section.File{PCI: {}, USB: {}, Directory: {}}
	}
	return st.files[k]
}

// Devices returns the items of a mapping's "map" that are on a node, and
// whether there is such a mapping at all.
func (k Kind) Devices(c *core.Cluster, id, node string) (devices []api.Params, exists bool) {
	mapping := k.load(c)[id]
	for _, text := range mapping.Array("map") {
		if device, _ := kinds[k].device.Parse(text); device["node"] == node {
			devices = append(devices, device)
		}
	}
	return devices, mapping != nil
}

// Match compares one of Devices with the node's hardware, as starting a VM does.
func (k Kind) Match(c *core.Cluster, id string, device api.Params) error {
	return kinds[k].match(id, k.load(c)[id], device)
}

func routes(rt *core.Router) {
	for kind := range kinds {
		kind.routes(rt)
	}
	hardwareRoutes(rt)
}

func (k Kind) routes(rt *core.Router) {
	name, acl := string(k), "/mapping/"+string(k)
	devices := api.Array(api.String().Props(kinds[k].device)).Required()
	modify := core.Need(acl, "Mapping.Modify")
	mappings := &section.Collection{
		Path: "/cluster" + acl, Key: "id", KeyProp: api.String().Format(api.ConfigID),
		Table: section.Table{
			Props: section.Declare(api.Schema{"description": description, "map": devices}, api.Bool(), kinds[k].flags),
			Types: map[string]section.Options{name: section.Takes("map* description " + kinds[k].flags)},
		},
		Allow:  map[section.Verb]core.Permission{section.Create: modify, section.Update: core.Need(acl+"/{id}", "Mapping.Modify"), section.Delete: modify},
		Load:   k.load,
		Exists: name + " ID '%s' already defined", Missing: name + " ID '%s' does not exist", DeleteIsIdempotent: true,
		Locked: section.Locking("file-mapping_"+name+"_cfg", func(verb section.Verb) string {
			if verb == section.Delete {
				return "delete " + name + " mapping failed"
			}
			return string(verb) + " " + kinds[k].noun + " mapping failed"
		}),
		Prepare: k.prepare,
	}
	if k != USB {
		mappings.Params = map[section.Verb]api.Schema{section.Update: {"map": devices.Optional()}}
	}
	mappings.AddWrites(rt)

	rt.Get(mappings.Path, core.Anyone, api.Schema{"check-node": api.Node()}, func(r *core.Request) (any, error) {
		file, rows := k.load(r.Cluster), []api.Object{}
		for _, id := range file.IDs() {
			if !r.CanAny(acl+"/"+id, viewers...) {
				continue
			}
			row := mappings.Props.JSON(file[id])
			row["id"], row["digest"] = id, file.Digest()
			if node := r.Params["check-node"]; node != "" {
				row[kinds[k].report] = k.problems(r.Cluster, id, node)
			}
			rows = append(rows, row)
		}
		return rows, nil
	})
	view := core.Either(core.NeedAny(acl+"/{id}", viewers...))
	rt.Get(mappings.EntryPath(), view, mappings.KeySchema(), func(r *core.Request) (any, error) {
		file, id := k.load(r.Cluster), r.Params["id"]
		if file[id] == nil {
			return nil, api.Failf("mapping '%s' not found", id)
		}
		object := mappings.Props.JSON(file[id])
		object["digest"] = file.Digest()
		return object, nil
	})
}

func (k Kind) prepare(c *section.Change) error {
	// An update is checked as if it were a create.
	if !c.Settings.Has("map") {
		return api.Failf("missing value for required option 'map'")
	}
	for name, text := range c.Settings {
		c.Settings[name] = section.Garbled(text)
	}
	if k != Directory {
		return nil
	}
	counts := map[string]int{}
	for _, text := range c.Settings.Array("map") {
		device, _ := kinds[k].device.Parse(text)
		counts[device["node"]]++
	}
	for node, count := range counts {
		if count > 1 {
			return api.Failf("Node '%s' is specified %d times.", node, count)
		}
	}
	return nil
}

func (k Kind) problems(c *core.Cluster, id, node string) []api.Object {
	devices, _ := k.Devices(c, id, node)
	if len(devices) == 0 {
		return []api.Object{{"severity": "warning", "message": "No mapping for node " + node + "."}}
	}
	problems := []api.Object{}
	for _, device := range devices {
		if err := k.Match(c, id, device); err != nil {
			problems = append(problems, api.Object{"severity": "error", "message": "Invalid configuration: " + err.Error() + "\n"})
		}
	}
	return problems
}
