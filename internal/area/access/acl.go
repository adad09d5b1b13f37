package access

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strings"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/engine/object"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

const aclType, aclPath = "acl", "/access/acl"

func grantPath(name string) *option.Option {
	return option.String(name).Normalize(func(text string) string { return path.Clean("/" + text) }).
		Pattern(`/((access|nodes|storage|pool|mapping|sdn)(/[\w.-]+)*|vms(/[1-9]\d{2,})?)?`,
			`"/", or a path such as "/vms/100" below /access, /mapping, /nodes, /pool, /sdn, /storage or /vms`)
}

// ACL is one role for one user, group or token on one path.
var ACL = &object.Resource{
	Name: aclType, Noun: "ACL entry", Authoritative: true, Lasting: true, Store: acls{}, Review: reviewEntry, IfTaken: object.IfOverwritable,
	List:  object.ListAt(aclPath, "{path},{ugid},{roleid}"),
	Ref:   func(v option.Value) contract.Ref { return entryOf(v).ref() },
	Uses:  func(v option.Value) []contract.Ref { return []contract.Ref{{Kind: refRole, Name: entryOf(v).Role}} },
	Guest: func(v option.Value) int { return entryOf(v).guest() },
	Peers: object.Peers{Types: []string{"acl"}, ID: func(old contract.PeerState) string {
		return old.Text("path") + "," + old.Text("user_id", "group_id", "token_id") + "," + old.Text("role_id")
	}},
	Doc: "An ACL entry, which grants one role to one user, group or API token on one path. " +
		"An entry on a deeper path replaces the roles that the same user, group or token inherits there. " +
		"An entry on `/vms/ID` is tied to the guest that has that id: if another guest takes over the id, the provider neither grants nor removes the entry there. " +
		"The provider refuses a change that would leave its own user or token unable to undo it.",
	Rows: option.Rows{
		grantPath("path").Required().Doc("The ACL path on which the role applies, such as `/pool/web`, `/storage/local` or `/sdn/zones/localnetwork/vmbr0`."),
		plainName("role").Required().Doc("The name of the role to grant, such as `PVEVMAdmin`."),
		userID("user_id").Input().Doc("The user that gets the role, such as `ops@pve`. Set exactly one of `user_id`, `group` and `token_id`."),
		plainName("group").Input().Doc("The group that gets the role. Set exactly one of `user_id`, `group` and `token_id`."),
		option.String("token_id").Input().Pattern(userPattern+"!"+realmPattern, `a token's id, such as "ops@pve!ci"`).
			Doc("The API token that gets the role, such as `ops@pve!ci`. Set exactly one of `user_id`, `group` and `token_id`."),
		object.On("propagate").Initial(option.Of(true)).Doc("Whether the role also applies to the paths below `path`."),
		object.Overwrite("entry"),
	},
	Identity: object.Identity{
		Names: []string{"path", "role", "user_id", "group", "token_id"}, Form: "PATH,USER_OR_GROUP_OR_TOKEN,ROLE",
		Format: func(v option.Value) string { return entryOf(v).id() },
		Parse:  parseEntry,
	},
	Check: func(config option.Value) contract.Problems {
		if config.Get("user_id").Text() == root {
			return contract.Invalid("user_id", "cannot be root@pam, because root has every privilege and Proxmox stores no ACL entries for it")
		}
		return object.ExactlyOne(config, "user_id", "group", "token_id")
	},
}

func entryOf(v option.Value) entry {
	g, _ := grantOf(v)
	return g.entry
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

func reviewEntry(ctx context.Context, c *object.Cluster, change contract.Change) (problems contract.Problems) {
	old, existed := grantOf(change.Prior)
	planned, known := grantOf(change.Planned)
	if existed && known && old.entry != planned.entry {
		problems = reviewReferences(ctx, c, planned.entry)
	}
	if !mayBeOwn(c, old.entry, planned.entry) {
		return problems
	}
	return append(problems, reviewRights(ctx, c, func(r *rights) {
		if old.removed(r); known {
			planned.added(r)
		}
	})...)
}

// reviewReferences keeps an entry from being destroyed for one that cannot be made.
func reviewReferences(ctx context.Context, c *object.Cluster, e entry) (problems contract.Problems) {
	paths := map[contract.Ref]string{{Kind: refRole, Name: e.Role}: rolesPath + pve.Path(e.Role)}
	switch subject := (contract.Ref{Kind: option.Reference(e.Kind), Name: e.Subject}); e.Kind {
	case ofUser:
		paths[subject] = usersPath + pve.Path(e.Subject)
	case ofGroup:
		paths[subject] = groupsPath + pve.Path(e.Subject)
	case ofToken:
		paths[subject] = tokenPath(e.Subject)
	}
	for ref, path := range paths {
		// The resource that makes it need not be one that this one refers to.
		if missing, _ := isMissing(ctx, c, path); missing && !c.Session.Await(ctx, func() bool { return c.Session.Plans.Writes(ref) }) {
			problems = append(problems, object.Refuse(fmt.Sprintf("there is no %s %q", ref.Kind, ref.Name),
				"The old entry would be removed, and the new one could not be created. Correct the name, or create the %s.", ref.Kind)...)
		}
	}
	return problems
}

type acls struct{}

func (acls) Read(ctx context.Context, c *object.Cluster, v option.Value) (option.Config, error) {
	e := entryOf(v)
	config, err := e.read(ctx, c)
	if c.Session.Plans.InState(e.ref()) { // Then its resource decides, whatever an earlier run has noted.
		g := guardOf(c)
		g.Lock()
		defer g.Unlock()
		if dropSuccessions(c, e.isOld); errors.Is(err, pve.ErrGone) {
			e.stopCarrying(c)
		}
	}
	return config, err
}

func (a acls) Create(ctx context.Context, c *object.Cluster, edit object.Edit) (option.Config, error) {
	return nil, a.Update(ctx, c, edit)
}

func (acls) Update(ctx context.Context, c *object.Cluster, edit object.Edit) error {
	g, _ := grantOf(edit.Object)
	return g.succeed(ctx, c)
}

func (acls) Delete(ctx context.Context, c *object.Cluster, edit object.Edit) error {
	e := entryOf(edit.Object)
	if successor, known := grantOf(edit.Successor); known {
		if stays, err := e.stayFor(ctx, c, successor); stays || err != nil {
			return err
		}
	}
	if !mayBeOwn(c, e) {
		return e.revoke(ctx, c)
	}
	return unlessLockedOut(ctx, c, func(g *guard) error {
		if err := g.permitEntries(ctx, c, []entry{e}, e.removed); err != nil {
			return err
		}
		return e.revoke(ctx, c)
	})
}
