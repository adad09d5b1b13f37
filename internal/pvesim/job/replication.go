package job

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
	"terraform.local/pve/proxmox/internal/pvesim/section"
)

// schedulerPeriod is how often PVE looks for jobs to run or to remove.
const schedulerPeriod = time.Minute

var replications = &section.Collection{
	Path: "/cluster/replication", Key: "id",
	KeyProp: api.String().Format(api.Matching(`\d+-\d+`, "invalid replication job id '%s'")).Pattern(`[1-9][0-9]{2,8}-\d{1,9}`),
	Table: section.Table{
		Types: map[string]section.Options{"local": section.Takes("target! source schedule rate comment disable remove_job")},
		Props: api.Schema{
			"target": api.Node().Required(), "source": api.Node(), "schedule": scheduleProp, "rate": api.Number().Min(1),
			"comment": api.String().MaxLen(4096), "disable": api.Bool(), "remove_job": api.Enum("local", "full"),
		},
	},
	Allow: map[section.Verb]core.Permission{section.Create: core.Anyone, section.Update: core.Anyone, section.Delete: core.Anyone},
	Params: map[section.Verb]api.Schema{
		section.Create: {"type": api.Enum("local").Required()},
		section.Delete: {"keep": api.Bool(), "force": api.Bool()},
	},
	Load: loadReplications, Locked: section.Locking("file-replication_cfg", nil),
	Exists: "replication job '%s' already exists", Missing: "no such job '%s'", DeleteIsIdempotent: true,
	Begin: beginReplication, Check: checkReplication, Saved: scheduleRemoval,
}

func splitJobID(id string) (guest, number int) {
	first, second, _ := strings.Cut(id, "-")
	guest, _ = strconv.Atoi(first)
	number, _ = strconv.Atoi(second)
	return guest, number
}

func guestOf(id string) int {
	guest, _ := splitJobID(id)
	return guest
}

// loadReplications also does what a migration does: a job follows its guest,
// and turns round if the guest went to its target.
func loadReplications(c *core.Cluster) section.File {
	jobs := stateOf(c).replications
	for id, job := range jobs {
		if g := c.Guests[guestOf(id)]; g != nil && job.Has("source") && g.Node != job["source"] {
			if job["target"] == g.Node {
				job["target"] = job["source"]
			}
			job["source"] = g.Node
		}
	}
	return jobs
}

// CheckNotReplicated fails as destroying a guest without purge does if it has a job.
func CheckNotReplicated(c *core.Cluster, guest int) error {
	if id := stateOf(c).replications.Find(func(id string, _ api.Params) bool { return guestOf(id) == guest }); id != "" {
		return api.Failf("There is a replication job '%s' for guest '%d' - Please remove that first.", id, guest)
	}
	return nil
}

func (st *state) purgeReplications(guest int) {
	maps.DeleteFunc(st.replications, func(id string, _ api.Params) bool { return guestOf(id) == guest })
}

func replicationRoutes(rt *core.Router) {
	replications.AddWrites(rt)
	describe := func(id string, job api.Params) api.Object {
		object := replications.Props.JSON(job)
		object["id"] = id
		object["guest"], object["jobnum"] = splitJobID(id)
		return object
	}
	rt.Get(replications.Path, core.Anyone, nil, func(r *core.Request) (any, error) {
		jobs, rows := loadReplications(r.Cluster), []api.Object{}
		for _, id := range jobs.IDs() {
			if r.Can(core.GuestPath(guestOf(id)), "VM.Audit") {
				rows = append(rows, describe(id, jobs[id]))
			}
		}
		return rows, nil
	})
	rt.Get(replications.EntryPath(), core.Anyone, replications.KeySchema(), func(r *core.Request) (any, error) {
		jobs, id := loadReplications(r.Cluster), r.Params["id"]
		if jobs[id] == nil {
			return nil, api.Failf("no such replication job '%s'", id)
		}
		object := describe(id, jobs[id])
		object["digest"] = jobs.Digest()
		return object, r.Check(core.GuestPath(guestOf(id)), "VM.Audit")
	})
}

func beginReplication(c *section.Change) error {
	id := guestOf(c.ID)
	err := c.Check(core.GuestPath(id), "VM.Replicate")
	if c.Version == core.PVE8 {
		err = c.Check("/storage", "Datastore.Allocate")
	}
	if err != nil || c.Verb != section.Create {
		return err
	}
	g, target := c.Guests[id], c.Settings["target"]
	switch {
	case g == nil:
		return api.Failf("Guest '%d' does not exist.", id)
	case c.FindNode(target) == nil || len(c.Nodes) == 1: // A node outside a cluster is no member of one.
		return api.Failf("Target '%s' does not exist.", target)
	case c.Settings.Or("source", g.Node) != g.Node:
		return api.Failf("Source '%s' does not match current node of guest '%d' (%s)", c.Settings["source"], id, g.Node)
	case target == g.Node:
		return api.Failf("Source and target must not be identical")
	}
	c.Settings["source"] = g.Node
	return checkVolumes(c.Cluster, g)
}

// checkVolumes demands a disk to replicate, and that each local disk which does
// not opt out is on ZFS.
func checkVolumes(c *core.Cluster, g *core.Guest) error {
	found := false
	for _, key := range slices.Sorted(maps.Keys(g.Config)) {
		parts := strings.Split(g.Config[key], ",")
		volume, err := c.ParseVolume(parts[0])
		if err != nil || volume.Owner != g.ID || volume.Storage.Shared() || slices.Contains(parts, "replicate=0") || slices.Contains(parts, "media=cdrom") {
			continue
		}
		if volume.Storage.Type != "zfspool" {
			return api.Failf("missing replicate feature on volume '%s'", volume.ID)
		}
		found = true
	}
	if !found {
		return api.Failf("No replicatable volumes found")
	}
	return nil
}

func checkReplication(c *section.Change) error {
	if c.Verb != section.Delete {
		guest := guestOf(c.ID)
		if c.File.Find(func(id string, job api.Params) bool {
			return id != c.ID && guestOf(id) == guest && job["target"] == c.New["target"]
		}) != "" {
			return api.Failf("replication job for guest '%d' to target 'local/%s' already exists", guest, c.New["target"])
		}
		return nil
	}
	// Without force the job is only marked, and stays until the scheduler has cleaned up.
	switch force, keep := c.Params.Bool("force"), c.Params.Bool("keep"); {
	case force && keep:
		return api.BadParamf("keep", "conflicts with parameter 'force'")
	case force:
	case c.Old == nil:
		return api.Failf("no such job '%s'", c.ID)
	default:
		c.New = maps.Clone(c.Old)
		c.New["remove_job"] = map[bool]string{false: "full", true: "local"}[keep]
	}
	return nil
}

func scheduleRemoval(c *section.Change) {
	if !c.New.Has("remove_job") {
		return
	}
	c.After(c.Scaled(schedulerPeriod), func() {
		if c.File[c.ID].Has("remove_job") {
			delete(c.File, c.ID)
		}
	})
}
