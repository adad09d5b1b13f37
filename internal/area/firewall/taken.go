package firewall

import (
	"context"
	"fmt"
	"slices"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/engine/object"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

const (
	// ownGuest notes, by firewall, the pve.Identity of a guest of this configuration. An apply does not hear of a guest that it leaves as it is.
	ownGuest contract.Note[[]string] = "firewall-guest"
	// halfWritten notes, by firewall, rules whose creation failed after its first write.
	halfWritten contract.Note[bool] = "firewall-rules"
)

// isOwnGuest reports whether the firewall is that of a guest of this configuration, which may have it from its template.
func isOwnGuest(c *object.Cluster, v option.Value) bool {
	if identity, own := c.Session.Plans.Identity(object.InGuest(v)); own {
		ownGuest.Put(c.Session, string(idOf(v)), identity)
	}
	_, own := ownGuest.Get(c.Session, string(idOf(v)))
	return own
}

// checkOwnGuest drops the note of a guest whose id has gone to another.
func checkOwnGuest(ctx context.Context, c *object.Cluster, v option.Value) {
	if noted, found := ownGuest.Get(c.Session, string(idOf(v))); found {
		var now []string
		_ = c.ReadGuest(ctx, object.InGuest(v), func(g pve.Guest) error { // One that cannot be read is not proved to be ours.
			config, err := c.GuestConfig(ctx, g)
			now = pve.Identity(g.Type, config.Current)
			return err
		})
		if !slices.ContainsFunc(now, func(mark string) bool { return slices.Contains(noted, mark) }) {
			ownGuest.Drop(c.Session, string(idOf(v)))
		}
	}
}

// optionsTaken holds if an option that the resource writes is not at its default.
func optionsTaken(c *object.Cluster, edit object.Edit) bool {
	return !edit.Object.Get("overwrite").Bool() && slices.ContainsFunc(option.Leaves(optionsAt[levelOf(edit.Object)], nil, ""), func(f option.Field) bool {
		return f.Row.Spec.Role == option.Stored && edit.Object.Get(f.Path...).IsSet() && !f.Row.Same(f.Read(edit.Have), f.Read(nil))
	}) && !isOwnGuest(c, edit.Object)
}

// rulesTaken holds if there is a rule. In a list that is this configuration's anyway, it takes one that would be lost.
func rulesTaken(c *object.Cluster, edit object.Edit) bool {
	have, want := object.SplitItems(edit.Have[rulesKey]), object.SplitItems(edit.Want[rulesKey])
	if edit.Object.Get("overwrite").Bool() || have == nil {
		return false
	}
	_, resumes := halfWritten.Get(c.Session, string(idOf(edit.Object)))
	wanted := positionsByTraffic(want)
	return !resumes && !isOwnGuest(c, edit.Object) ||
		!option.HasUnknown(edit.Want[rulesKey]) && slices.ContainsFunc(have, func(rule option.Config) bool { return wanted[traffic(rule)] == nil })
}

// singleton is what the plan of a creation needs to tell that the apply will find it taken.
type singleton struct {
	name    string
	kind    option.Reference
	store   object.Store
	taken   func(*object.Cluster, object.Edit) bool
	ifTaken string
}

var (
	oneOptions = singleton{"firewall_options", optionsKind, settings{}, optionsTaken, "Or set overwrite = true, to take over the options that are already set."}
	oneRules   = singleton{"firewall_rules", rulesKind, lists{}, rulesTaken, "Or set overwrite = true, to replace the existing rules."}
)

func (s singleton) reviewCreation(ctx context.Context, c *object.Cluster, change contract.Change) contract.Problems {
	v, part := change.Planned, refOf(s.kind, change.Planned)
	if !change.Prior.IsNull() || part.Name == "" || v.Get("overwrite").IsUnknown() || c.Session.IsHandedOver(s.name, part.Name) {
		return nil
	}
	checkOwnGuest(ctx, c, v)
	have, err := s.store.Read(ctx, c, v)
	edit := object.Edit{Object: v, Have: have, Want: option.Config{rulesKey: ruleBlocks().Encode(v.Get("rule"))}}
	if v.Get("rule").HasUnknown() {
		edit.Want.SetUnknown(rulesKey)
	}
	// If this run has it in a state, it is being replaced, or its resource is.
	if err != nil || c.Session.Await(ctx, func() bool { return !s.taken(c, edit) || c.Session.Plans.InState(part) }) {
		return nil //nolint:nilerr // The apply checks again.
	}
	return contract.Problems{{Severity: contract.ErrorAtApply, Summary: "already there", Detail: fmt.Sprintf(
		"This already exists in Proxmox. To manage it with this configuration, import it:\n\n  import {\n    to = proxmox_%s.NAME\n    id = %q\n  }\n\n%s", s.name, part.Name, s.ifTaken)}}
}
