package engine

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"terraform.local/pve/proxmox/internal/option"
)

// Apply applies a plan, which must succeed. Then the guest must be as the plan showed it, and the next plan empty.
func (r *Resource) Apply(plan Plan) {
	r.t.Helper()
	fail := func(what string, details ...string) {
		r.t.Helper()
		g, _ := r.cluster.Guest(r.ID())
		r.t.Fatalf("%s: %s\nconfiguration: %s\nserver: %v\npending: %v\nwrites: %v", what, strings.Join(details, "; "), Show(r.Config), g.Config, g.Pending, last(r.cluster.Writes(), 12))
	}
	if err := r.TryApply(context.Background(), plan); err != nil {
		fail("apply", err.Error())
	}
	if broken := Differences(plan.State, r.State, nil); len(broken) > 0 {
		fail("the CLI would refuse this result, as it departs from the plan", broken...)
	}
	applied := r.State.With(option.ListOf(), "planned_actions") // A refresh must empty it.
	next := r.Plan()
	for _, path := range slices.Concat(r.lateAddresses(applied), blanks(r.Config, nil), r.outgrownSizes(applied, plan)) {
		applied = applied.With(option.Unknown(), path...)
	}
	if untrue := Differences(applied, r.State, nil); len(untrue) > 0 {
		fail("the plan was not true", untrue...)
	}
	if next.Action != None {
		fail(fmt.Sprintf("the next plan is not empty but %s", next.Action), append(Differences(r.State, next.State, nil), next.Problems.Error())...)
	}
}

// The functions below list all that may differ between the result of an apply and the refresh that follows it.

// lateAddresses are those of NICs that had none when the apply ended, and have no static one: a running guest may
// report its lease at any time.
func (r *Resource) lateAddresses(applied option.Value) []option.Path {
	g := r.Server()
	if !g.Running {
		return nil
	}
	var paths []option.Path
	for family, property := range map[string]string{"ipv4": "ip", "ipv6": "ip6"} {
		bySlot := applied.Get(family + "_addresses")
		for i, nic := range bySlot.Names() {
			// A static address may also come from a template, so the server is asked too.
			stored := option.Config(g.Config)
			hasStatic := slices.ContainsFunc([]string{
				r.Config.Get("nics", nic, family).Text(), r.Config.Get("cloud_init", "ip_configs", nic, family).Text(),
				stored.Props(nic).Get(property), stored.Props("ipconfig" + strings.TrimPrefix(nic, "net")).Get(property),
			}, isStatic)
			if hasStatic || len(bySlot.Get(nic).Items()) > 0 {
				continue
			}
			paths = append(paths, option.Path{family + "_addresses", nic})
			if i == 0 {
				paths = append(paths, option.Path{family + "_address"})
			}
		}
	}
	return paths
}

func isStatic(address string) bool {
	_, err := netip.ParsePrefix(address)
	return err == nil
}

// blanks are the storages and MAC addresses that are written as "", which leaves the choice to the provider.
// The CLI makes the result repeat the "", so only a refresh can show what was chosen.
func blanks(config option.Value, parent option.Path) []option.Path {
	var paths []option.Path
	for _, name := range config.Names() {
		if (name == "storage" || name == "mac") && config.Get(name).Equal(option.Of("")) {
			paths = append(paths, parent.Child(name))
		}
		paths = append(paths, blanks(config.Get(name), parent.Child(name))...)
	}
	return paths
}

// outgrownSizes are those where the result repeats the written size, and the plan warned that the volume is larger.
// When a volume is new to its slot, the CLI allows no third value, so only a refresh can show the real one.
func (r *Resource) outgrownSizes(applied option.Value, plan Plan) []option.Path {
	var paths []option.Path
	disks := r.Kind.Traits().DiskMap
	for _, slot := range r.Config.Get(disks).Names() {
		path := option.Path{disks, slot, "size"}
		written, actual := r.Config.Get(path...).Size(), r.State.Get(path...).Size()
		if applied.Get(path...).Size() == written && actual > written && plan.Says(fmt.Sprintf("%s is %s, not %s", slot, actual, written)) {
			paths = append(paths, path)
		}
	}
	return paths
}
