package e2e

import (
	"fmt"
	"slices"
	"strings"
)

// A design is a whole configuration, as the random test edits it.
type design struct {
	guests  []guestDesign
	volumes []volumeDesign
	// image and iso count the versions of the two files. A new image keeps its name, and a new ISO image gets another.
	image, iso int
	// moved holds the moved blocks of the latest edit, as pairs of addresses.
	moved [][2]string
}

type guestDesign struct {
	label, name string
	isVM        bool
	// id is 0 where the provider chooses it.
	id, cores int
	running   bool
	// misspelled names a source that does not exist.
	followsImage, misspelled bool
	// disk is the size of a second disk in GiB, or 0. volume is the name of the proxmox_volume that it has attached.
	disk     int
	volume   string
	hasISO   bool
	userData int
	// port is that of its firewall's one rule, or 0 for no firewall.
	port         int
	acl, ha, job bool
}

type volumeDesign struct{ label, name string }

func (d design) clone() design {
	d.guests, d.volumes, d.moved = slices.Clone(d.guests), slices.Clone(d.volumes), nil
	return d
}

func (v volumeDesign) address() string { return "proxmox_volume." + v.label }

func volumeID(name string) string { return "local-lvm:vm-999999999-" + name }

func (d design) isoFile() string { return fmt.Sprintf("tools-%d.iso", d.iso) }

func (g guestDesign) address() string {
	if g.isVM {
		return "proxmox_vm." + g.label
	}
	return "proxmox_container." + g.label
}

// addresses lists the guest's resource, and those that belong to it.
func (g guestDesign) addresses() []string {
	all := []string{g.address()}
	for _, typ := range []string{"firewall_options", "firewall_rules", "acl", "ha_resource", "backup_job"} {
		all = append(all, "proxmox_"+typ+"."+g.label)
	}
	return all
}

// hcl is a configuration that is being written.
type hcl struct{ strings.Builder }

func (h *hcl) line(when bool, format string, args ...any) {
	if when {
		fmt.Fprintf(h, format+"\n", args...)
	}
}

func (h *hcl) resource(when bool, typ, label, body string, args ...any) {
	h.line(when, "resource \"proxmox_%s\" %q {\n%s\n}", typ, label, fmt.Sprintf(body, args...))
}

func (d design) String() string {
	var h hcl
	const local = "node = local.node\nstorage = %q\n"
	h.resource(true, "file", "image", local+`source = "disk.raw"`, "local")
	h.resource(true, "file", "iso", local+"source = %q", "local", d.isoFile())
	h.resource(true, "group", "team", `name = "team"`)
	for _, v := range d.volumes {
		h.resource(true, "volume", v.label, local+"name = %q\nsize = \"1G\"", "local-lvm", v.name)
	}
	for _, g := range d.guests {
		typ, _, _ := strings.Cut(strings.TrimPrefix(g.address(), "proxmox_"), ".")
		id := g.address() + ".vm_id"
		h.resource(true, typ, g.label, "%s", d.body(g))
		h.resource(g.port != 0, "firewall_options", g.label, "vm_id = %s\nenabled = true", id)
		h.resource(g.port != 0, "firewall_rules", g.label, "vm_id = %s\nrule {\ndirection = \"in\"\naction = \"ACCEPT\"\nprotocol = \"tcp\"\ndestination_port = %d\n}", id, g.port)
		h.resource(g.acl, "acl", g.label, "path = \"/vms/${%s}\"\nrole = \"PVEVMUser\"\ngroup = proxmox_group.team.name", id)
		h.resource(g.ha, "ha_resource", g.label, "vm_id = %s\nmax_restart = 2", id)
		h.resource(g.job, "backup_job", g.label, "name = %q\nschedule = \"02:30\"\nvm_ids = [%s]", g.name, id)
	}
	for _, move := range d.moved {
		h.line(true, "moved {\nfrom = %s\nto = %s\n}", move[0], move[1])
	}
	return h.String()
}

func (d design) body(g guestDesign) string {
	var h hcl
	h.line(true, "name = %q\nnode = local.node\ncores = %d\nnics = { net0 = { bridge = local.bridge, firewall = true } }", g.name, g.cores)
	h.line(g.id != 0, "vm_id = %d", g.id)
	h.line(!g.running, "running = false")
	h.line(g.followsImage, `replace_on = ["source"]`)
	if !g.isVM {
		h.line(!g.misspelled, "%s", fromArchive)
		h.line(g.misspelled, "%s", strings.Replace(fromArchive, "local.os_template", `"local:vztmpl/misspelled.tar.gz"`, 1))
		h.line(g.disk != 0, `mounts = { mp0 = { size = "%dG", path = "/data" } }`, g.disk)
		return h.String()
	}
	h.line(true, "disks = {")
	h.line(!g.misspelled, `scsi0 = { storage = local.storage, size = "1G", import_from = proxmox_file.image.id }`)
	h.line(g.misspelled, `scsi0 = { storage = local.storage, size = "1G", import_from = "local:import/misspelled.raw" }`)
	h.line(g.disk != 0, `scsi1 = { size = "%dG" }`, g.disk)
	if at := slices.IndexFunc(d.volumes, func(v volumeDesign) bool { return v.name == g.volume }); at >= 0 {
		h.line(true, "scsi2 = { volume = %s.id }", d.volumes[at].address())
	} else {
		h.line(g.volume != "", "scsi2 = { volume = %q }", volumeID(g.volume))
	}
	h.line(true, "}")
	h.line(g.hasISO, "cdroms = { ide0 = { file = proxmox_file.iso.id } }")
	h.line(g.userData != 0, `cloud_init { user_data = "#!/bin/sh\necho %d\n" }`, g.userData)
	return h.String()
}
