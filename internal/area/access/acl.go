package access

import (
	"context"
	"path"
	"strings"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/engine/object"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

const aclPath = "/access/acl"

// subjects gives PVE's type for each attribute that can name who gets the role.
var subjects = map[string]string{"user_id": "user", "group": "group", "token_id": "token"}

func grantPath(name string) *option.Option {
	return option.String(name).Normalize(func(text string) string { return path.Clean("/" + text) }).
		Pattern(`/((access|nodes|storage|pool|mapping|sdn)(/[\w.-]+)*|vms(/[1-9]\d{2,})?)?`,
			`"/", or a path such as "/vms/100" below /access, /mapping, /nodes, /pool, /sdn, /storage or /vms`)
}

// ACL is one role for one user, group or token on one path.
var ACL = &object.Resource{
	Name: "acl", Noun: "ACL entry", Authoritative: true, Store: acls{},
	Provides: contract.RefACL,
	Peers: object.Peers{Types: []string{"acl"}, ID: func(old contract.PeerState) string {
		return old.Text("path") + "," + old.Text("user_id", "group_id", "token_id") + "," + old.Text("role_id")
	}},
	Doc: "One role for one user, group or token on one path. An entry on a deeper path replaces the roles that the same subject inherits there.",
	Rows: option.Rows{
		grantPath("path").Required().Doc("Where the role applies, such as `/pool/web`, `/storage/local` or `/sdn/zones/localnetwork/vmbr0`."),
		plainName("role").Required().Doc("The role to grant."),
		userID("user_id").Input().Doc("The user that gets it. Set one of `user_id`, `group` and `token_id`."),
		plainName("group").Input().Doc("The group that gets it."),
		option.String("token_id").Input().Pattern(userPattern+"!"+realmPattern, `a token's id, such as "ops@pve!ci"`).Doc("The token that gets it, such as `ops@pve!ci`."),
		object.On("propagate").Initial(option.Of(true)).Doc("Whether the role also applies below the path."),
	},
	Identity: object.Identity{
		Names: []string{"path", "role", "user_id", "group", "token_id"}, Form: "PATH,USER_OR_GROUP_OR_TOKEN,ROLE",
		Format: func(entry option.Value) string {
			_, subject := subjectOf(entry)
			return entry.Get("path").Text() + "," + subject + "," + entry.Get("role").Text()
		},
		Parse: parseEntry,
	},
	Check: func(config option.Value) contract.Problems {
		if config.Get("user_id").Text() == "root@pam" {
			return contract.Invalid("user_id", "cannot be root@pam, which has every right and for which Proxmox keeps no entries")
		}
		return object.ExactlyOne(config, "user_id", "group", "token_id")
	},
}

func subjectOf(entry option.Value) (kind, name string) {
	for attribute, kind := range subjects {
		if name := entry.Get(attribute).Text(); name != "" {
			return kind, name
		}
	}
	return "", ""
}

func parseEntry(id string) option.Value {
	entry := object.Joined(",", "path", "subject", "role").Parse(id)
	subject, attribute := entry.Get("subject"), "group"
	switch _, realm, isUser := strings.Cut(subject.Text(), "@"); {
	case subject.Text() == "":
		return option.Null()
	case strings.Contains(realm, "!"):
		attribute = "token_id"
	case isUser:
		attribute = "user_id"
	}
	return entry.Without("subject").With(subject, attribute)
}

type acls struct{}

func (acls) Read(ctx context.Context, c *object.Cluster, entry option.Value) (option.Config, error) {
	kind, subject := subjectOf(entry)
	return c.Find(ctx, aclPath, nil, option.Config{"path": entry.Get("path").Text(), "roleid": entry.Get("role").Text(), "type": kind, "ugid": subject})
}

func entryParams(entry option.Value) pve.Params {
	kind, subject := subjectOf(entry)
	return pve.Params{}.Set("path", entry.Get("path").Text()).Set("roles", entry.Get("role").Text()).Set(kind+"s", subject)
}

func (a acls) Create(ctx context.Context, c *object.Cluster, edit object.Edit) (option.Config, error) {
	return nil, a.Update(ctx, c, edit)
}

func (acls) Update(ctx context.Context, c *object.Cluster, edit object.Edit) error {
	return c.Put(ctx, aclPath, entryParams(edit.Object).Set("propagate", edit.Want["propagate"]), nil)
}

func (acls) Delete(ctx context.Context, c *object.Cluster, edit object.Edit) error {
	return c.Put(ctx, aclPath, entryParams(edit.Object).SetBool("delete", true), nil)
}
