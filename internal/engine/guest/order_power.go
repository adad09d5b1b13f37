package guest

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

const (
	restartHead     = "Restart"
	defaultShutdown = 60 * time.Second
)

// powering says when a running guest is shut down.
type powering struct {
	// offFirst is before all other steps, and offLater after the options are sent.
	offFirst, offLater bool
	restarts           bool
	// stuck says that a step needs the guest off, and it may not be.
	stuck bool
}

// power decides on stops, starts and the restart.
func (d *Draft) power() powering {
	var p powering
	path := option.Path{"running"}
	wanted := isRunning(d.Target)
	reasons := slices.Concat(d.restartFor, d.offFor)
	switch allowed := d.Want.Get("allow_restart").Text() != "0"; {
	case !d.IsRunning():
		d.starts = wanted
	case !wanted:
		p.offFirst = true
		d.listAction("Shut down", "the guest is to be off")
		d.WarnOfUpdate(path, "will be shut down", "It is stopped hard if it takes longer than "+d.shutdownTime().String()+".")
	case len(reasons) == 0:
		d.warnOfOthersPending()
	case allowed && !d.NoRestart:
		p.restarts, d.starts = true, true
		// The options go first where they can, so that one which PVE refuses costs no downtime.
		p.offFirst, p.offLater = d.offFirst, !d.offFirst
		d.announceRestart(reasons)
	case len(d.offFor) > 0 && !allowed && !d.Want.HasUnknown():
		p.stuck = true
		d.Refuse(option.Path{"allow_restart"}, option.Enumerate(d.offFor, "and")+" needs the guest off",
			"allow_restart is false. Allow a restart for this apply, or set running = false.")
	default:
		p.stuck = len(d.offFor) > 0
		d.warnOfPending(reasons, allowed)
	}
	if d.starts || p.offFirst {
		d.Need(path, pve.VMPowerMgmt)
	}
	return p
}

func (d *Draft) announceRestart(reasons []string) {
	d.RestoreAfter(KeyRunning)
	if d.Phase != Existing {
		return
	}
	var causes []string
	if len(d.restartFor) > 0 {
		causes = append(causes, option.Enumerate(d.restartFor, "and")+" cannot change while it runs")
	}
	if len(d.offFor) > 0 {
		causes = append(causes, "It must be off for "+option.Enumerate(d.offFor, "and"))
	}
	d.Restart = &Action{restartHead, "for " + option.Enumerate(reasons, "and")}
	d.Actions = append(d.Actions, *d.Restart)
	detail := strings.Join(causes, ". ") + "."
	if len(d.offFor) == 0 {
		detail += " Set allow_restart = false to leave that pending."
	}
	if d.Want.HasUnknown() {
		d.WarnOfUpdate(nil, "may restart", detail+" Some of the values are not known yet, and may turn out unchanged.")
		return
	}
	d.WarnOfUpdate(nil, "will restart", detail)
}

func (d *Draft) warnOfPending(reasons []string, allowed bool) {
	way := "allow_restart is false, so restart the guest through Proxmox when it suits you. A reboot from inside is not enough."
	if allowed {
		way = "The plan announced no restart for that, so the next apply makes it."
	}
	d.WarnOfUpdate(nil, "has changes that wait for a restart", fmt.Sprintf("Pending: %s. %s", strings.Join(reasons, ", "), way))
}

// warnOfOthersPending lists pending changes that this configuration did not ask for, and so does not restart for.
func (d *Draft) warnOfOthersPending() {
	if d.Want.Get("allow_restart").Text() != "0" {
		return
	}
	var names []string
	for _, key := range d.Keys() {
		for _, change := range d.pendingChanges(key) {
			names = append(names, change.Path.String())
		}
	}
	if names != nil {
		d.warnOfPending(names, false)
	}
}

func (d *Draft) shutdown(p powering) Shutdown {
	return Shutdown{Timeout: d.shutdownTime(), Restart: p.restarts}
}

func (d *Draft) shutdownTime() time.Duration { return shutdownTime(d.Want, d.Current, defaultShutdown) }

func shutdownTime(want option.Value, config option.Config, fallback time.Duration) time.Duration {
	if seconds := option.Of(config.Props("startup").Get("down")).Int(); seconds > 0 {
		fallback = time.Duration(seconds) * time.Second
	}
	return want.Get("timeouts", "shutdown").Duration(fallback)
}

// migration returns the step that takes the guest to its node, or nil if it is there.
func (d *Draft) migration() *Migrate {
	from, to := d.Current[KeyNode], d.Target[KeyNode]
	if from == to || from == "" {
		return nil
	}
	path := option.Path{"node"}
	migrate := &Migrate{To: to, Storages: d.storageMap()}
	live := d.traits.MigratesLive
	for _, key := range d.Current.Keys() {
		if binding := d.Kind.NodeBinding(key, d.Current[key]); binding >= MappedDevice {
			live = false
		}
		if d.Kind.NodeBinding(key, d.Target[key]) == HostDevice && !d.Changes(key) && !option.HasUnknown(to) {
			d.Refuse(path, "cannot leave "+from, "%s belongs to that node. Remove it, or use a resource mapping.", key)
		}
	}
	if !live {
		d.needOff("migrating", true)
	}
	d.Need(path, pve.VMMigrate)
	d.predictNewNames(func(volume pve.VolumeID) bool { return !d.Shared[volume.Storage()] })

	how := "while it is off"
	if live && d.IsRunning() && isRunning(d.Target) {
		how = "while it runs"
	}
	if _, known := AllowedNodes(d.Want); !known {
		d.WarnOfUpdate(path, "may migrate", "Its node is not known yet.")
		return migrate
	}
	if option.HasUnknown(to) {
		to = "one of its nodes"
	}
	d.listAction("Migrate", fmt.Sprintf("from %s to %s, %s", from, to, how))
	d.WarnOfUpdate(path, "will migrate to "+to, "It leaves "+from+" "+how+", and its local disks are copied.")
	return migrate
}

// storageMap says where the volumes of each local storage go in a migration. A storage can have one destination only.
// So where its volumes differ they move afterwards, unless the other node lacks it: then all follow the first that moves.
func (d *Draft) storageMap() map[string]string {
	destinations := map[string][]string{}
	for _, key := range d.Current.Keys() {
		storage := VolumeOf(d.Current[key]).Storage()
		if !d.traits.IsDrive(key) || storage == "" || d.Shared[storage] || d.Kind.NodeBinding(key, d.Current[key]) == Medium {
			continue
		}
		to := storage
		if i := slices.IndexFunc(d.moves, func(m Move) bool { return m.Key == key }); i >= 0 && !d.Record.Seen.HA { // HA takes no map.
			to = d.moves[i].Storage
		}
		destinations[storage] = include(destinations[storage], to)
	}
	storages := map[string]string{}
	for from, all := range destinations {
		others := slices.DeleteFunc(slices.Clone(all), func(to string) bool { return to == from })
		if _, there := d.Shared[from]; len(others) > 0 && (len(all) == 1 || !there) {
			storages[from] = others[0]
		}
	}
	d.Predict(func(outcome option.Config) {
		for key, drive := range outcome {
			if to := storages[VolumeOf(drive).Storage()]; to != "" && d.traits.IsDrive(key) && drive == d.Current[key] && d.traits.layout.holdsData(outcome, key) {
				outcome[key] = outcome.Props(key).With(UnnamedOn(to), "").String()
			}
		}
	})
	return storages
}
