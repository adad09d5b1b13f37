package lxc

import (
	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
	"terraform.local/pve/proxmox/internal/pvesim/guest"
)

// restartTimeout is how many seconds a migration gives the container to shut down.
const restartTimeout = 180

func migrateRoutes(rt *core.Router) {
	mayMigrate := guest.On("VM.Migrate")
	if rt.Version >= core.PVE9 {
		rt.Get(path+"/migrate", mayMigrate, api.Schema{"target": api.Node()}, opened(func(c ct, _ api.Params) (any, error) {
			others := []string{}
			for _, node := range c.Nodes {
				if node.Name != c.Node {
					others = append(others, node.Name)
				}
			}
			return api.Object{"running": api.Flag(c.IsRunning()), "allowed-nodes": others, "not-allowed-nodes": api.Object{}}, c.CheckLock()
		}))
	}
	rt.Post(path+"/migrate", mayMigrate, api.Schema{
		"target": api.Node().Required(), "online": flag, "restart": flag, "timeout": api.Int(), "bwlimit": api.Number().Min(0),
		"target-storage": guest.StorageMapParam,
	}, unopened(func(c ct, p api.Params) (any, error) {
		m, unmapped := c.NewMigration(p, "target-storage")
		if err := guest.First(c.CheckMigrationTarget(p["target"]), c.Load(),
			guest.FailIf(c.IsRunning() && !p.Bool("online") && !p.Bool("restart"), "can't migrate running container without --online or --restart"),
			unmapped); err != nil {
			return nil, err
		}
		return c.ForkMigration(m).UPID, nil
	}))
}

// Migrate moves the container. One that runs is shut down first, and started again wherever it ends up.
func (k kind) Migrate(h *guest.Handle, m guest.Migration) error {
	c, wasRunning := ct{h}, h.IsRunning()
	if err := c.Locked(func() error {
		if err := guest.First(c.CheckLock(), guest.FailIf(wasRunning && m.Params.Bool("online"), "lxc live migration is currently not implemented"),
			guest.Each(c.Disks(c.Config), func(d guest.Disk) error {
				return guest.FailIf(d.IsPath() && !d.Options.Bool("shared"), "cannot migrate local %s mount point '%s'", mountType(d), d.Key)
			}), c.CheckStoragesOn(m, c.AllDisks(c.Config)), c.CheckReachable(m)); err != nil || !wasRunning {
			return err
		}
		return k.Stop(h, guest.Stop{Clean: true, Timeout: m.Params.IntOr("timeout", restartTimeout)})
	}); err != nil {
		return err
	}
	err := guest.Steps(c.scanVolumes, func() error { return c.Relocate(m, nil) })
	if wasRunning {
		home := guest.For(c.On(c.Entry.Node), k, c.ID)
		c.Note(home.Locked(func() error { return k.Start(home) }))
	}
	return err
}

// scanVolumes logs why each local volume cannot move, and fails if one cannot.
func (c ct) scanVolumes() (failure error) {
	for _, d := range c.LocalDisks() {
		volume, err := c.Activate(d.Volume)
		if err == nil {
			err = guest.First(
				guest.FailIf(volume.Owner != c.ID, "owned by other guest (owner = %d)", volume.Owner),
				guest.FailIf(c.InSnapshot(d.Volume) && !guest.Among(volume.Storage.Type, "zfspool btrfs"), "non-migratable snapshot exists"),
				guest.FailIf(volume.Base != "", "clone of '%s'", volume.Base),
			)
		}
		if err != nil {
			c.LogMigration("can't migrate local volume '%s': %v", d.Volume, err)
			failure = api.Failf("can't migrate CT - check log")
		}
	}
	return failure
}
