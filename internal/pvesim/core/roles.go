package core

import (
	"maps"
	"slices"
	"strings"
	"sync"
)

// privilegeTiers lists one family's privileges by the least role that has them.
type privilegeTiers struct{ family, root, admin, user, audit string }

func privilegeFamilies(version Version) []privilegeTiers {
	vm := privilegeTiers{
		family: "VM",
		admin: "VM.Allocate VM.Clone VM.Config.CPU VM.Config.Disk VM.Config.HWType VM.Config.Memory " +
			"VM.Config.Network VM.Config.Options VM.Migrate VM.Snapshot VM.Snapshot.Rollback",
		user:  "VM.Backup VM.Config.CDROM VM.Config.Cloudinit VM.Console VM.PowerMgmt",
		audit: "VM.Audit",
	}
	if version == PVE8 {
		vm.admin += " VM.Monitor"
	} else {
		vm.admin += " VM.GuestAgent.Unrestricted VM.Replicate"
		vm.user += " VM.GuestAgent.FileRead VM.GuestAgent.FileSystemMgmt VM.GuestAgent.FileWrite"
		vm.audit += " VM.GuestAgent.Audit"
	}
	return []privilegeTiers{
		vm,
		{"Sys", "Permissions.Modify Sys.AccessNetwork Sys.Incoming Sys.Modify Sys.PowerMgmt", "Sys.Console Sys.Syslog", "", "Sys.Audit"},
		{"Datastore", "", "Datastore.Allocate Datastore.AllocateTemplate", "Datastore.AllocateSpace", "Datastore.Audit"},
		{"SDN", "", "SDN.Allocate", "SDN.Use", "SDN.Audit"},
		{"User", "Realm.Allocate", "Group.Allocate Realm.AllocateUser User.Modify", "", ""},
		{"Pool", "", "Pool.Allocate", "Pool.Audit", "Pool.Audit"},
		{"Mapping", "", "Mapping.Modify", "Mapping.Use", "Mapping.Audit"},
	}
}

var builtinRoles = sync.OnceValue(func() map[Version]map[string][]string {
	return map[Version]map[string][]string{PVE8: deriveRoles(PVE8), PVE9: deriveRoles(PVE9)}
})

// BuiltinRoles returns the roles that PVE defines, each with its sorted privileges.
func BuiltinRoles(version Version) map[string][]string { return maps.Clone(builtinRoles()[version]) }

func deriveRoles(version Version) map[string][]string {
	roles := map[string][]string{"NoAccess": nil, "PVETemplateUser": {"VM.Audit", "VM.Clone"}}
	grant := func(role string, lists ...string) {
		all := slices.Concat(roles[role], strings.Fields(strings.Join(lists, " ")))
		slices.Sort(all)
		roles[role] = slices.Compact(all)
	}
	for _, f := range privilegeFamilies(version) {
		grant("Administrator", f.root, f.admin, f.user, f.audit)
		grant("PVEAdmin", strings.ReplaceAll(f.admin, "Mapping.Modify", ""), f.user, f.audit)
		grant("PVE"+f.family+"Admin", f.admin, f.user, f.audit)
		grant("PVEAuditor", f.audit)
		if f.user != "" {
			grant("PVE"+f.family+"User", f.user, f.audit)
		}
	}
	return roles
}
