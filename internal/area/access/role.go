package access

import (
	"context"
	"errors"
	"slices"
	"strings"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/engine/object"
	"terraform.local/pve/proxmox/internal/option"
)

// Role is a named set of privileges.
var Role = &object.Resource{
	Name: "role", Noun: "Role", Identity: object.Named("name"),
	Peers: object.PeersByID([]string{"role"}, "role_id", "id"),
	Doc:   "A role: a set of privileges that `proxmox_acl` can grant. Destroying it also removes the ACL entries that use it.",
	Rows: option.Rows{
		plainName("name").Key("roleid").Required().Doc("The role's name. Those that start with `PVE` are Proxmox's own.").Check(func(v option.Value) error {
			if strings.HasPrefix(strings.ToUpper(v.Text()), "PVE") || v.Text() == "Administrator" || v.Text() == "NoAccess" {
				return errors.New(`cannot start with "PVE" or be "Administrator" or "NoAccess": those are Proxmox's own roles, which proxmox_acl can use as they are`)
			}
			return nil
		}),
		option.Set("privileges", option.String("").Pattern(`[A-Za-z]+(\.[A-Za-z]+)+`, `a privilege such as "VM.Audit"`)).Key("privs").Required().
			Doc("The privileges, such as `VM.Audit`. They are checked against those that the cluster knows."),
	},
	Store:  roles{object.Endpoint{Path: "/access/roles", Param: "roleid", Blank: true}},
	Review: reviewPrivileges,
}

type roles struct{ object.Endpoint }

// Read turns the reply, which has a key for each privilege, into a list.
func (r roles) Read(ctx context.Context, c *object.Cluster, role option.Value) (option.Config, error) {
	privileges, err := r.Endpoint.Read(ctx, c, role)
	return option.Config{"privs": strings.Join(privileges.Keys(), ",")}, err
}

// reviewPrivileges asks the cluster, because the privileges differ between versions.
func reviewPrivileges(ctx context.Context, c *object.Cluster, change contract.Change) contract.Problems {
	if !change.Alters("privileges") {
		return nil
	}
	all, err := object.Endpoint{Path: "/access/roles", Name: "Administrator"}.Read(ctx, c, option.Null())
	unknown := slices.DeleteFunc(change.Planned.Get("privileges").Texts(), func(name string) bool { return all[name] != "" })
	if err != nil || len(unknown) == 0 {
		return nil //nolint:nilerr // A check that cannot be made is skipped.
	}
	return object.Refuse("no such privilege", "privileges cannot hold %s. This cluster knows: %s.",
		option.Alternatives(unknown), strings.Join(all.Keys(), ", "))
}

// Roles lists the roles.
var Roles = &object.Listing{
	Name: "roles", Attribute: "roles", Doc: "All roles, Proxmox's own included.",
	Rows: option.Rows{
		option.String("name").Key("roleid").Doc("The role's name."),
		option.Set("privileges", option.String("")).Key("privs").Doc("Its privileges."),
		option.Bool("built_in").Key("special").Doc("Whether it is one of Proxmox's own."),
	},
	Path: "/access/roles",
}
