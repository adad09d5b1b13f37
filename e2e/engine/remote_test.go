package engine_test

import (
	"cmp"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"terraform.local/pve/proxmox/e2e/engine"
	"terraform.local/pve/proxmox/e2e/harness"
	"terraform.local/pve/proxmox/internal/engine/guest"
	"terraform.local/pve/proxmox/internal/pve"
	"terraform.local/pve/proxmox/internal/pvesim"
)

// remote is a stage that is reached only through its API and its markers, so it may be a real cluster. It shows only
// the guest with the test's first id, and what that guest owns.
type remote struct {
	*harness.Env
	notebook
	// names maps the simulator's names to the cluster's.
	names map[string]string
	// volumes were read when the provider had sent volumesAfter writes. Reading markers is slow.
	volumes      []pvesim.Volume
	volumesAfter int
}

func (c *remote) open(p *player) stage {
	c.names = map[string]string{
		"pve": c.Node, "pve2": c.Node2, "pve3": c.Node3, "local-lvm": c.Storage, "data": c.DirStorage, "shared": c.SharedStorage,
		"vmbr0": c.Bridge, "local:import/tiny-linux.qcow2": c.Image, "local:vztmpl/tiny-ct.tar.gz": c.OSTemplate, pool: fmt.Sprint("e2e-", c.ID),
	}
	c.volumesAfter = -1
	c.API.Post("/pools", "poolid="+c.names[pool])
	p.Cleanup(c.close)
	return c
}

// close removes what the harness would not: HA's entry, the pool, and the uploads of a sequence that failed.
func (c *remote) close() {
	c.noteGuests(nil)
	if g := c.Env.Guest(c.ID); g.Exists() {
		_, _ = c.API.Try("DELETE", fmt.Sprint("/cluster/ha/resources/", c.ID)) // There may be none.
		c.Eventually("the end of the guest's lock", func() bool { return !g.Config().Has("lock") })
		g.Remove()
	}
	for _, file := range c.uploads() {
		c.API.Delete(fmt.Sprintf("/nodes/%s/storage/%s/content/%s", cmp.Or(file.Node, c.Node), file.Storage, url.PathEscape(file.ID)))
	}
	c.API.Delete("/pools", "poolid="+c.names[pool])
}

// name matches the id of an image or a template, and any other word.
var name = regexp.MustCompile(`[\w-]+:(import|vztmpl)/[\w.-]*\w|[\w/-]+`)

func rename(text string, names map[string]string) string {
	return name.ReplaceAllStringFunc(text, func(word string) string { return cmp.Or(names[word], word) })
}

func (c *remote) localize(text string) string { return rename(text, c.names) }

func (c *remote) newResource(t engine.TB, kind guest.Kind, config string, number int) *engine.Resource {
	endpoint, token := c.Login()
	r := engine.NewOn(t, c, pve.Config{Endpoint: endpoint, APIToken: token, Insecure: true}, kind, config)
	if kind.Traits().Type == pve.QEMU {
		r.Set("agent", "true") // await asks it whether the guest has booted.
	}
	return r.Set("vm_id", strconv.Itoa(c.ID+number)).Set("wait_for", `"none"`).Set("timeouts", `{ shutdown = "40s", update = "4m" }`)
}

func (c *remote) byHand(call apiCall) error {
	var params []string
	for key, value := range call.params {
		params = append(params, key+"="+value)
	}
	_, err := c.API.Try(call.method, call.path, params...)
	c.volumesAfter = -1
	return err
}

func (c *remote) await(t engine.TB) {
	g, deadline := c.Env.Guest(c.ID), time.Now().Add(90*time.Second)
	c.Eventually("HA and the guest's boot", func() bool {
		status := g.Status()
		if time.Now().After(deadline) {
			t.Fatalf("the guest does not boot, or HA does not settle: %s", status)
		}
		running := status.Get("status") == "running"
		if status.Get("ha.managed") == "1" {
			wanted := c.API.Get(fmt.Sprint("/cluster/ha/resources/", c.ID)).Get("state")
			if status.Get("ha.state") != wanted || running != (wanted == "started") {
				return false
			}
		}
		if !running || !status.Has("agent") {
			return true
		}
		_, err := c.API.Try("POST", g.Path()+"/agent/ping")
		return err == nil
	})
}

func (c *remote) Guest(id int) (pvesim.Guest, bool) {
	row := c.Env.Guest(id).Row()
	if !row.Has("node") {
		return pvesim.Guest{}, false
	}
	g := pvesim.Guest{ID: id, Type: row.Get("type"), Node: row.Get("node"), Pool: row.Get("pool"), Config: map[string]string{}, Pending: map[string]string{}}
	path := "/nodes/" + g.Node + "/" + row.Get("id")
	g.Running = c.API.Get(path+"/status/current").Get("status") == "running"
	for _, entry := range c.API.Get(path + "/pending").List("") {
		if entry.Has("value") {
			g.Config[entry.Get("key")] = entry.Get("value")
		}
		if entry.Has("pending") || entry.Has("delete") {
			g.Pending[entry.Get("key")] = entry.Get("pending")
		}
	}
	if parent := g.Config["parent"]; parent != "" { // A sequence takes one at most.
		g.Snapshots = []string{parent}
	}
	return g, true
}

func (c *remote) Guests() []pvesim.Guest {
	if g, found := c.Guest(c.ID); found {
		return []pvesim.Guest{g}
	}
	return nil
}

func (c *remote) Volumes() []pvesim.Volume {
	if writes := len(c.Writes()); writes != c.volumesAfter {
		c.volumes, c.volumesAfter = append(c.disks(), c.uploads()...), writes
		for i, v := range c.volumes {
			if v.Content == "images" && !strings.Contains(v.ID, "cloudinit") {
				c.volumes[i].Marker = c.ReadMarker(v.ID)
			}
		}
	}
	return c.volumes
}

func (c *remote) disks() []pvesim.Volume {
	owner := fmt.Sprint("vmid=", c.ID)
	disks := c.list(c.Node, c.SharedStorage, owner)
	for _, node := range []string{c.Node, c.Node2, c.Node3} {
		disks = slices.Concat(disks, c.list(node, c.Storage, owner), c.list(node, c.DirStorage, owner))
	}
	return slices.DeleteFunc(disks, func(v pvesim.Volume) bool { return v.Content != "images" })
}

// uploads returns the guest's seeds, from each storage that the provider has uploaded to.
func (c *remote) uploads() []pvesim.Volume {
	var files []pvesim.Volume
	for _, upload := range c.Requests().Matching(`^POST /nodes/.*/upload$`) {
		path := strings.Split(upload.Path, "/")
		for _, file := range slices.Concat(c.list(path[2], path[4], "content=iso"), c.list(path[2], path[4], "content=import")) {
			isListed := slices.ContainsFunc(files, func(v pvesim.Volume) bool { return v.ID == file.ID && v.Node == file.Node })
			if !isListed && regexp.MustCompile(fmt.Sprintf(`/cidata-%d\b`, c.ID)).MatchString(file.ID) {
				files = append(files, file)
			}
		}
	}
	return files
}

func (c *remote) list(node, storage, filter string) (volumes []pvesim.Volume) {
	for _, row := range c.API.Get("/nodes/"+node+"/storage/"+storage+"/content", filter).List("") {
		v := pvesim.Volume{ID: row.Get("volid"), Storage: storage, Node: node, Format: row.Get("format"), Size: int64(row.Int("size"))}
		if v.Content = strings.Replace(row.Get("content"), "rootdir", "images", 1); storage == c.SharedStorage {
			v.Node = ""
		}
		volumes = append(volumes, v)
	}
	return volumes
}

func (c *remote) WriteMarker(volume, marker string) error {
	c.Env.WriteMarker(volume, marker)
	for i := range c.volumes {
		if c.volumes[i].ID == volume {
			c.volumes[i].Marker = marker
		}
	}
	return nil
}

func (c *remote) Writes() (writes []pvesim.Request) {
	for _, request := range c.Requests().Writes() {
		write := pvesim.Request{Method: request.Method, Path: request.Path, Params: map[string]string{}}
		for key := range request.Params {
			write.Params[key] = request.Params.Get(key)
		}
		writes = append(writes, write)
	}
	return writes
}
