package guest

import (
	"net/netip"
	"slices"
	"strings"

	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

// Proxmox shows some changes as made, such as those of cloud-init, though they reach the guest only when it boots. So the record keeps track.

// followBoot brings Booted up to date after a new reading. A VM's migration starts another process, but is no boot.
func (r *Record) followBoot(kind Kind, before Observed) {
	was, is, isContainer := before.Process, r.Seen.Process, kind.Traits().Type == pve.LXC
	switch {
	case was.PID == 0 || is.PID == 0 || was.PID != is.PID && (was.Node == is.Node || isContainer):
		r.Booted = nil
	case isContainer && before.RawDigest == "": // Release 0.1.0 did not read the raw lines.
	case r.Booted == nil && len(kind.ReadAtBoot(before.Current, r.Seen.Current)) > 0:
		r.Booted = before.Current
	}
}

// noticeReboot counts the guest as booted if it reports a static address that it was given since, as after a reboot from inside.
func (r *Record) noticeReboot(kind Kind, report Leases) {
	if kind.Traits().Type == pve.LXC { // Its addresses change without a boot.
		return
	}
	for _, key := range NICKeys(r.Booted) {
		was, is := kind.NIC(r.Booted, key), kind.NIC(r.Seen.Current, key)
		for _, f := range families {
			old, _ := netip.ParsePrefix(f.configured(was))
			// A lease that is made static is there without a boot.
			if static, err := netip.ParsePrefix(f.configured(is)); err == nil && old.IsValid() && old.Addr() != static.Addr() && slices.Contains(report[strings.ToUpper(is.MAC)], static.Addr()) {
				r.rebootInside(kind.Traits())
				return
			}
		}
	}
}

// rebootInside brings Booted up to date, except for the disks: their options wait for a new process.
func (r *Record) rebootInside(traits *Traits) {
	booted := r.Seen.Current.Clone()
	for key, drive := range r.Booted {
		if traits.layout.holdsData(r.Booted, key) {
			booted[key] = drive
		}
	}
	r.Booted = booted
}

// BootConfig returns the config that the running guest booted with, as far as that matters.
func (r *Record) BootConfig() option.Config {
	if r.Booted != nil {
		return r.Booted
	}
	return r.Seen.Current
}

// awaitingBoot names the settings of this configuration that the running guest has yet to read.
func (s *scheduler) awaitingBoot() (names []string) {
	if !s.IsRunning() {
		return nil
	}
	for _, change := range s.Kind.ReadAtBoot(s.record.BootConfig(), s.Target) {
		name := change.Path.String()
		wasWritten := slices.ContainsFunc(s.record.Written, func(path string) bool { return strings.HasPrefix(path+".", name+".") })
		if s.isOurs(change.Key) || isPseudo(change.Key) || wasWritten || !s.Want.Get(change.Path...).IsNull() {
			names = append(names, name)
		}
	}
	return names
}

// nics returns the NICs as the guest has them now.
func (r *Record) nics(kind Kind) map[string]NIC {
	if !r.Seen.Running() {
		return nicsAfterBoot(kind, r.Seen.Effective())
	}
	return r.nicsWithoutBoot(kind, r.Seen.Effective(), r.Seen.IsPending)
}

func nicsAfterBoot(kind Kind, config option.Config) map[string]NIC {
	nics := map[string]NIC{}
	for _, key := range NICKeys(config) {
		nics[key] = kind.NIC(config, key)
	}
	return nics
}

// nicsWithoutBoot returns the NICs of a config as the running guest has them until it restarts.
func (r *Record) nicsWithoutBoot(kind Kind, config option.Config, isPending func(key string) bool) map[string]NIC {
	nics, unread := nicsAfterBoot(kind, config), kind.Traits().Type == pve.QEMU && len(kind.ReadAtBoot(r.BootConfig(), config)) > 0
	for key, nic := range nics {
		if isPending(key) {
			nic = kind.NIC(r.Seen.Current, key)
		}
		if old := kind.NIC(r.BootConfig(), key); unread && strings.EqualFold(old.MAC, nic.MAC) {
			nic = old
		} else if unread { // The guest has no settings for this card.
			nic.IPv4, nic.IPv6 = "", ""
		}
		nics[key] = nic
	}
	return nics
}
