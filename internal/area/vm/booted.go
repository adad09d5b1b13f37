package vm

import (
	"maps"
	"slices"
	"strings"

	"terraform.local/pve/proxmox/internal/engine/guest"
	"terraform.local/pve/proxmox/internal/option"
)

// keyNetworkData is in the config that a VM booted with if its inline network_data has changed since, which no key of Proxmox's shows.
const keyNetworkData = ":network-data"

var networkDataPath = cloudInitPath.Child("network_data")

// ReadAtBoot implements guest.Kind.
func (Kind) ReadAtBoot(booted, now option.Config) []guest.Change {
	if maps.Equal(booted, now) { // As in nearly every refresh and plan.
		return nil
	}
	return append(networkChangesSince(booted, now), diskChangesSince(booted, now)...)
}

// readAtStart are the options of a disk that Proxmox saves at once, and that QEMU reads only when it starts.
var readAtStart = []string{"serial", "model", "wwn", "detect_zeroes", "read_error", "write_error", "snapshot", "scsi_block"}

func diskChangesSince(booted, now option.Config) (changes []guest.Change) {
	for key, drive := range now {
		if drive == booted[key] || !inFamilies(diskSlots, key) || !isDisk(drive) || guest.VolumeOf(drive) != guest.VolumeOf(booted[key]) {
			continue
		}
		if isClosed(booted, key) {
			changes = append(changes, guest.Change{Key: key, Path: option.Path{"disks", key}})
		}
		for _, name := range readAtStart {
			if field := option.Locate(Rows().Find("disks", name), option.Path{"disks", key}, key); !field.Row.Same(field.Read(booted), field.Read(now)) {
				changes = append(changes, guest.Change{Key: key, Path: field.Path})
			}
		}
	}
	slices.SortStableFunc(changes, func(a, b guest.Change) int { return option.CompareSlots(a.Key, b.Key) })
	return changes
}

// networkChangesSince lists the settings that cloud-init has not seen yet.
func networkChangesSince(booted, now option.Config) (changes []guest.Change) {
	add := func(changed bool, key string, path ...string) {
		if changed {
			changes = append(changes, guest.Change{Key: key, Path: path})
		}
	}
	add(booted[keyNetworkData] != "", keyNetworkData, networkDataPath...)
	snippet := now.Props("cicustom").Get("network")
	add(booted.Props("cicustom").Get("network") != snippet, "cicustom", "cloud_init", "network_data_file")
	if snippet == "" {
		add(booted["nameserver"] != now["nameserver"], "nameserver", "cloud_init", "dns_servers")
		add(booted["searchdomain"] != now["searchdomain"], "searchdomain", "cloud_init", "dns_domain")
		for _, nic := range guest.NICKeys(now) {
			key := ipConfigKey(nic)
			was, is := Kind{}.NIC(booted, nic), Kind{}.NIC(now, nic)
			edited := was.IPv4 != is.IPv4 || was.IPv6 != is.IPv6 || !booted.Props(key).Equal(now.Props(key))
			add(edited, key, "cloud_init", "ip_configs", nic)
			// The settings find their card by its MAC address.
			add(!edited && !strings.EqualFold(was.MAC, is.MAC) && (now[key] != "" || booted[nic] != "" && firstDrive(now, isSeed) != ""), nic, "nics", nic, "mac")
		}
	}
	if changes == nil || firstDrive(now, carriesCloudInit) == "" { // Without a drive, the guest keeps the network that it has.
		return nil
	}
	return changes
}

// noteNetworkData records an edit of network_data that the running guest has not read. A killed apply may have delivered it already.
func noteNetworkData(d *guest.Draft) {
	_, delivered := d.Former[firstDrive(d.Base, isSeed)]
	if !d.IsRunning() || !d.HasSteps(guest.AfterWrite) && !delivered || d.LastApplied(networkDataPath...).PlannedText() == d.Want.Get(networkDataPath...).PlannedText() {
		return
	}
	d.Record.Booted = d.Record.BootConfig().Clone()
	d.Record.Booted[keyNetworkData] = "old"
}

// closedMark is on a disk in the config that a VM booted with if QEMU has closed that disk since.
const closedMark = "closed"

func isClosed(booted option.Config, key string) bool { return booted.Props(key).Get(closedMark) != "" }

// noteClosedDisks records each disk that is wanted again after a failed unplug. Taking the removal back does not open it again.
func noteClosedDisks(d *guest.Draft) {
	for _, key := range d.Seen.Removing {
		stays := guest.VolumeOf(d.Target[key]) == guest.VolumeOf(d.Current[key]) && isDisk(d.Current[key]) && !isSeed(d.Current[key])
		if d.IsRunning() && stays && closesBeforeUnplugging(key, d.Current) {
			d.Record.Booted = d.Record.BootConfig().Clone()
			d.Record.Booted[key] = d.Current.Props(key).With("1", closedMark).String()
		}
	}
}
