package harness

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

// A Guest is a VM or container on the server. Each call looks it up afresh, on whichever node it is.
type Guest struct {
	ID int
	e  *Env
}

// Guest returns the guest with an id, which need not exist yet.
func (e *Env) Guest(id int) Guest { return Guest{id, e} }

// CreateVM makes a VM through the API, as if by hand, from Proxmox's own parameters.
func (e *Env) CreateVM(id int, params ...string) Guest {
	e.t.Helper()
	e.API.Post("/nodes/"+e.Node+"/qemu", append(params, "vmid="+strconv.Itoa(id))...)
	return e.Guest(id)
}

// CreateContainer makes an unprivileged container with a 2G root disk through the API, as if by hand.
func (e *Env) CreateContainer(id int, params ...string) Guest {
	e.t.Helper()
	e.API.Post("/nodes/"+e.Node+"/lxc",
		append(params, "vmid="+strconv.Itoa(id), "ostemplate="+e.OSTemplate, "rootfs="+e.Storage+":2", "unprivileged=1")...)
	return e.Guest(id)
}

// CreateTemplate makes a VM through the API and turns it into a template.
func (e *Env) CreateTemplate(id int, params ...string) Guest {
	e.t.Helper()
	g := e.CreateVM(id, params...)
	g.Post("/template")
	return g
}

// Row returns the guest's row in the cluster's list, which is null if there is no such guest.
func (g Guest) Row() Value {
	g.e.t.Helper()
	for _, row := range g.e.API.Get("/cluster/resources", "type=vm").List("") {
		if row.Int("vmid") == g.ID {
			return row
		}
	}
	return Value{t: g.e.t, name: fmt.Sprint("guest ", g.ID)}
}

// Exists reports whether any guest has the id, even one that the login cannot see.
func (g Guest) Exists() bool {
	g.e.t.Helper()
	_, err := g.e.API.Try(http.MethodGet, "/cluster/nextid", "vmid="+strconv.Itoa(g.ID))
	if err != nil && !strings.Contains(err.Error(), "already exists") {
		g.e.t.Fatal(err)
	}
	return err != nil
}

// Path returns the guest's API path, such as /nodes/pve/qemu/120.
func (g Guest) Path() string {
	g.e.t.Helper()
	var row Value
	// The list lags, so a guest that exists is waited for.
	g.e.Eventually(fmt.Sprint("guest ", g.ID, " in the cluster's list"), func() bool {
		if row = g.Row(); !row.Has("node") && !g.Exists() {
			g.e.t.Fatalf("guest %d does not exist", g.ID)
		}
		return row.Has("node")
	})
	return "/nodes/" + row.Get("node") + "/" + row.Get("id")
}

// Get reads below the guest's path, such as "/snapshot".
func (g Guest) Get(path string, params ...string) Value {
	g.e.t.Helper()
	return g.e.API.Get(g.Path()+path, params...)
}

// Post posts below the guest's path, such as "/status/start".
func (g Guest) Post(path string, params ...string) Value {
	g.e.t.Helper()
	return g.e.API.Post(g.Path()+path, params...)
}

// Put puts below the guest's path, such as "/resize".
func (g Guest) Put(path string, params ...string) Value {
	g.e.t.Helper()
	return g.e.API.Put(g.Path()+path, params...)
}

// Set changes the guest's configuration, as if by hand.
func (g Guest) Set(params ...string) {
	g.e.t.Helper()
	g.Put("/config", params...)
}

// Config returns the configuration that is in effect, without pending changes.
func (g Guest) Config() Value {
	g.e.t.Helper()
	return g.Get("/config", "current=1")
}

// Expect checks facts of the configuration that is in effect, as Value.Expect does, and returns it.
func (g Guest) Expect(facts ...string) Value {
	g.e.t.Helper()
	return g.Config().Expect(facts...)
}

// ExpectPending expects exactly these keys to have a pending change or deletion.
func (g Guest) ExpectPending(keys ...string) {
	g.e.t.Helper()
	var got []string
	for _, entry := range g.Get("/pending").List("") {
		if entry.Has("pending") || entry.Has("delete") {
			got = append(got, entry.Get("key"))
		}
	}
	g.expectSet("pending changes", got, keys)
}

// Status returns the guest's state now: status, pid and so on.
func (g Guest) Status() Value {
	g.e.t.Helper()
	return g.Get("/status/current")
}

// Tasks returns the types of the guest's tasks, such as qmstart, the oldest first.
func (g Guest) Tasks() []string {
	g.e.t.Helper()
	var types []string
	for _, task := range g.e.API.Get("/nodes/"+g.Row().Get("node")+"/tasks", "vmid="+strconv.Itoa(g.ID), "source=all", "limit=1000").List("") {
		types = append(types, task.Get("type"))
	}
	slices.Reverse(types)
	return types
}

// Volume returns the id of the volume in a slot, which must be occupied.
func (g Guest) Volume(slot string) string {
	g.e.t.Helper()
	config := g.Config()
	if !config.Has(slot) {
		g.e.t.Fatalf("guest %d has no %s in %s", g.ID, slot, config)
	}
	return config.Get(slot + ".0")
}

// Volumes returns the size in bytes of each volume that the guest's id owns, attached or not, on any node's storage.
func (g Guest) Volumes() map[string]int {
	g.e.t.Helper()
	volumes := map[string]int{}
	for _, storage := range g.e.diskStorages() {
		for _, volume := range g.e.API.Get(storage+"/content", "vmid="+strconv.Itoa(g.ID)).List("") {
			if content := volume.Get("content"); content == "images" || content == "rootdir" {
				volumes[volume.Get("volid")] = volume.Int("size")
			}
		}
	}
	return volumes
}

// VolumeNodes returns the nodes on whose local storages the guest's id owns a volume.
func (g Guest) VolumeNodes() (nodes []string) {
	g.e.t.Helper()
	for _, storage := range g.e.diskStorages() {
		volumes := g.e.API.Get(storage+"/content", "vmid="+strconv.Itoa(g.ID)).List("")
		if !strings.HasSuffix(storage, "/"+g.e.SharedStorage) && slices.ContainsFunc(volumes, func(v Value) bool { return v.Get("vmid") == strconv.Itoa(g.ID) }) {
			nodes = append(nodes, strings.Split(storage, "/")[2])
		}
	}
	return nodes
}

// ExpectVolumes expects that the guest owns the volumes in these slots, each a different one, and no others.
func (g Guest) ExpectVolumes(slots ...string) {
	g.e.t.Helper()
	var got, want []string
	for volume := range g.Volumes() {
		got = append(got, volume)
	}
	for _, slot := range slots {
		want = append(want, g.Volume(slot))
	}
	g.expectSet("volumes", got, want)
}

// ExpectSize expects the size in bytes of the volume in a slot, as its storage reports it.
func (g Guest) ExpectSize(slot string, want int) {
	g.e.t.Helper()
	if got := g.Volumes()[g.Volume(slot)]; got != want {
		g.e.t.Fatalf("%s of guest %d has %d bytes, want %d", slot, g.ID, got, want)
	}
}

// ExpectGone expects that there is no such guest, and that it left no volume behind.
func (g Guest) ExpectGone() {
	g.e.t.Helper()
	if g.Exists() {
		g.e.t.Fatalf("guest %d still exists: %s", g.ID, g.Config())
	}
	g.ExpectVolumes()
}

// Remove stops and destroys the guest, as if by hand.
func (g Guest) Remove() {
	g.e.t.Helper()
	if g.Config().Get("protection") == "1" {
		g.Set("protection=0")
	}
	if g.Status().Get("status") == "running" {
		g.Post("/status/stop", "overrule-shutdown=1")
	}
	g.e.API.Delete(g.Path(), "purge=1")
}

func (g Guest) expectSet(what string, got, want []string) {
	g.e.t.Helper()
	got, want = slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))
	if !slices.Equal(got, want) {
		g.e.t.Fatalf("guest %d has the %s %q, want %q", g.ID, what, got, want)
	}
}

// Sizes in bytes, for ExpectSize.
const (
	MiB = 1 << 20
	GiB = 1 << 30
)
