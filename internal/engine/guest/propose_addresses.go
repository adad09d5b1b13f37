package guest

import (
	"slices"
	"strings"

	"terraform.local/pve/proxmox/internal/option"
)

func (p *planner) plannedAddresses() option.Fields {
	unknownNICs := p.isNewClone() || p.DevicesUnknown && (p.Want.Get("nics").HasUnknown() || p.Want.Get("cloud_init").IsUnknown() || p.Want.Get("cloud_init", "ip_configs").HasUnknown() ||
		p.Want.Get("absent_devices").HasUnknown())
	nics, now := p.plannedNICs(), p.Record.nics(p.Kind)
	fields := addresses(nics, p.Record.Leases, func(key string, f family) bool {
		return unknownNICs || isRunning(p.outcome) && p.Kind.CanReport(p.outcome) &&
			(p.mayGetOtherLease(key, now[key], nics[key]) && p.mayLease(f, nics[key]) || p.awaitsFirstLease(f, now[key]))
	})
	for _, f := range families {
		if unknownNICs {
			fields[f.all] = option.Unknown()
		}
		if p.Want.Get("nics").IsUnknown() || p.Want.Get("cloud_init", "ip_configs").HasUnknown() && p.DevicesUnknown {
			fields[f.first] = option.Unknown()
		}
	}
	return fields
}

// plannedNICs returns the NICs as the guest has them after the apply, which depends on whether it restarts.
func (p *planner) plannedNICs() map[string]NIC {
	nics := nicsAfterBoot(p.Kind, p.outcome)
	if !p.IsRunning() {
		return nics
	}
	unbooted := p.Record.nicsWithoutBoot(p.Kind, p.outcome, func(key string) bool { return len(p.pendingChanges(key)) > 0 })
	switch {
	case p.hasUnknowns():
		for key := range nics {
			nics[key] = nics[key].or(unbooted[key])
		}
	case p.Power == PowerUnchanged || p.Power == PowerBlocked:
		return unbooted
	}
	return nics
}

// or returns what is known of a NIC that may also turn out to be the other.
func (n NIC) or(other NIC) NIC {
	either := func(a, b string) string {
		if a == b {
			return a
		}
		return option.Unknown().PlannedText()
	}
	return NIC{MAC: either(n.MAC, other.MAC), IPv4: either(n.IPv4, other.IPv4), IPv6: either(n.IPv6, other.IPv6)}
}

// mayGetOtherLease reports whether a NIC is to report an address that is not known. After a
// restart a DHCP server hands out the same one again, so only an edit of the NIC's network counts.
func (p *planner) mayGetOtherLease(key string, now, planned NIC) bool {
	was, will := p.effective.Props(key), p.outcome.Props(key)
	if now != planned || slices.ContainsFunc([]string{"bridge", "tag", "trunks", "link_down"}, func(sub string) bool { return was.Get(sub) != will.Get(sub) }) {
		return true
	}
	return len(p.Record.Leases[strings.ToUpper(now.MAC)]) == 0 && (p.Power.starts() || p.hasUnknowns())
}

// awaitsFirstLease reports whether the apply may start the guest, and wait for an address of a family that a NIC has not reported yet.
func (p *planner) awaitsFirstLease(f family, now NIC) bool {
	word := p.Want.Get("wait_for")
	return (word.IsUnknown() || f.isAwaitedBy(word.Text())) && len(f.leased(now, p.Record.Leases)) == 0 && (p.Power.starts() || p.hasUnknowns())
}

// mayLease reports whether an address of a family can be expected by the end of the apply. An IPv6 one
// can where it is asked for, where the guest has had one, or while the apply waits for a new guest.
func (p *planner) mayLease(f family, nic NIC) bool {
	word := p.Want.Get("wait_for")
	if f.wait == WaitIPv4 || word.IsUnknown() || f.isAwaitedBy(word.Text()) || f.configured(nic) != "" && f.configured(nic) != "manual" {
		return true
	}
	if p.Phase == NotCreated {
		return p.hasUnknowns() || awaited(p.Kind, p.Want, p.outcome, false) != WaitNone
	}
	for _, leased := range p.Record.Leases {
		if slices.ContainsFunc(leased, f.has) {
			return true
		}
	}
	return false
}
