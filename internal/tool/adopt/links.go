package adopt

// A target is the attribute by which other resources name those of a type.
type target struct{ typeName, attribute string }

var guestTargets = []target{{"vm", "vm_id"}, {"container", "vm_id"}}

// targets says what an attribute at the top of a resource names. An entry for "type.attribute" comes before one for the attribute alone.
var targets = map[string][]target{
	"vm_id": guestTargets, "vm_ids": guestTargets, "exclude": guestTargets, "ha_rule.vm_ids": {{"ha_resource", "vm_id"}},
	"pool": {{"pool", "name"}}, "storage": {{"storage", "name"}}, "storages": {{"storage", "name"}}, "fleecing_storage": {{"storage", "name"}},
	"user_id": {{"user", "user_id"}}, "token_id": {{"user_token", "id"}}, "role": {{"role", "name"}}, "realm": {{"realm", "name"}},
	"group": {{"group", "name"}}, "groups": {{"group", "name"}}, "ha_resource.group": {{"ha_group", "name"}},
	"zone": {{"sdn_zone", "name"}}, "vnet": {{"sdn_vnet", "name"}}, "controller": {{"sdn_controller", "name"}},
	"fabric": {{"sdn_fabric", "name"}}, "ipam": {{"sdn_ipam", "name"}}, "targets": {{"notification_target", "name"}},
}

// links finds an adopted resource by the value of its target attribute. A reference to it tells the CLI in which order to work.
type links map[target]map[string]*candidate

func linksAmong(candidates []*candidate) links {
	all := links{}
	for _, ofAttribute := range targets {
		for _, t := range ofAttribute {
			all[t] = map[string]*candidate{}
		}
	}
	for t, byValue := range all {
		for _, c := range candidates {
			if c.resource.Name == t.typeName {
				byValue[c.state.Get(t.attribute).Text()] = c
			}
		}
	}
	return all
}

// reference returns the expression for a value that names another adopted resource, or "".
func (l links) reference(from *candidate, attribute, value string) string {
	candidates, found := targets[from.resource.Name+"."+attribute]
	if !found {
		candidates = targets[attribute]
	}
	for _, t := range candidates {
		if to := l[t][value]; to != nil && to != from {
			return to.address() + "." + t.attribute
		}
	}
	return ""
}
