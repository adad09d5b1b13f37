package pvesim_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"terraform.local/pve/proxmox/internal/pvesim"
)

const (
	vmPath  = "/nodes/pve/qemu/100"
	ctPath  = "/nodes/pve/lxc/100"
	linux   = ":0,import-from=local:import/tiny-linux.qcow2"
	archive = "local:vztmpl/tiny-ct.tar.gz"
)

// cluster is a simulator in virtual time, at PVE's own pace.
type cluster struct {
	*pvesim.Sim
	t *testing.T
}

func onCluster(t *testing.T, opts pvesim.Options, test func(c cluster)) {
	t.Helper()
	opts.TimeScale = 1
	synctest.Test(t, func(t *testing.T) { test(cluster{pvesim.InProcess(t, opts), t}) })
}

// params reads "key=value" pairs.
func params(pairs []string) pvesim.Params {
	values := pvesim.Params{}
	for _, pair := range pairs {
		key, value, _ := strings.Cut(pair, "=")
		values[key] = value
	}
	return values
}

// do makes a call such as "POST /path", which must succeed, and waits for all tasks.
func (c cluster) do(call string, pairs ...string) string {
	c.t.Helper()
	method, path, _ := strings.Cut(call, " ")
	reply := c.MustCall(c.t, method, path, params(pairs))
	c.WaitForTasks()
	return string(reply)
}

// refused makes a call that must fail with a text in its error or in its task's log.
func (c cluster) refused(text, call string, pairs ...string) {
	c.t.Helper()
	method, path, _ := strings.Cut(call, " ")
	before := len(c.Tasks())
	_, err := c.Call(method, path, params(pairs))
	if all := fmt.Sprint(err, c.Tasks()[before:]); err == nil || !strings.Contains(all, text) {
		c.t.Fatalf("%s %v: got %s, want a failure with %q", call, pairs, all, text)
	}
}

func (c cluster) vm(pairs ...string) {
	c.t.Helper()
	c.do("POST /nodes/pve/qemu", append(pairs, "vmid=100")...)
}

func (c cluster) container(pairs ...string) {
	c.t.Helper()
	c.do("POST /nodes/pve/lxc", append([]string{"vmid=100", "ostemplate=" + archive, "rootfs=local-lvm:1"}, pairs...)...)
}

func (c cluster) guest(id int) pvesim.Guest {
	c.t.Helper()
	g, ok := c.Guest(id)
	if !ok {
		c.t.Fatalf("there is no guest %d", id)
	}
	return g
}

func (c cluster) volume(id int, slot string) string {
	c.t.Helper()
	volume, _, _ := strings.Cut(c.guest(id).Config[slot], ",")
	return volume
}

// mark writes each slot's name into its volume.
func (c cluster) mark(slots ...string) {
	c.t.Helper()
	for _, slot := range slots {
		if err := c.WriteMarker(c.volume(100, slot), slot); err != nil {
			c.t.Fatal(err)
		}
	}
}

func (c cluster) expectMarks(id int, slots ...string) {
	c.t.Helper()
	for _, slot := range slots {
		expect(c, "the data in "+slot, c.Marker(c.volume(id, slot)), slot)
	}
}

// disks lists every guest volume as "node/id".
func (c cluster) disks() string {
	var names []string
	for _, disk := range c.Disks() {
		names = append(names, disk.Node+"/"+disk.ID)
	}
	return strings.Join(names, " ")
}

func (c cluster) pending() string {
	return strings.Join(slices.Sorted(maps.Keys(c.guest(100).Pending)), " ")
}

func decode[T any](c cluster, reply string) (value T) {
	c.t.Helper()
	if err := json.Unmarshal([]byte(reply), &value); err != nil {
		c.t.Fatal(err)
	}
	return value
}

func expect[T comparable](c cluster, what string, got, want T) {
	c.t.Helper()
	if got != want {
		c.t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func (c cluster) expectIn(reply, part string) {
	c.t.Helper()
	if !strings.Contains(reply, part) {
		c.t.Fatalf("%s lacks %s", reply, part)
	}
}
