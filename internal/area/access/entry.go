package access

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/engine/object"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

// subjectKind is PVE's word for who gets a role.
type subjectKind string

const (
	ofUser  subjectKind = "user"
	ofGroup subjectKind = "group"
	ofToken subjectKind = "token"
)

// subjects gives the kind for each attribute that can name who gets the role.
var subjects = map[string]subjectKind{"user_id": ofUser, "group": ofGroup, "token_id": ofToken}

// entry names an ACL entry.
type entry struct {
	Path          string
	Kind          subjectKind
	Subject, Role string
}

// grant is an entry with its one setting.
type grant struct {
	entry
	Propagate bool
}

// grantOf reads a state, a plan or a configuration. known is false while a part of the entry's name is missing.
func grantOf(v option.Value) (g grant, known bool) {
	propagate := v.Get("propagate")
	g = grant{entry{Path: v.Get("path").Text(), Role: v.Get("role").Text()}, !propagate.IsSet() || propagate.Bool()}
	for attribute, kind := range subjects {
		if name := v.Get(attribute).Text(); name != "" {
			g.Kind, g.Subject = kind, name
		}
	}
	return g, g.Path != "" && g.Role != "" && g.Subject != ""
}

func (e entry) id() string { return e.Path + "," + e.Subject + "," + e.Role }

func (e entry) ref() contract.Ref { return contract.Ref{Kind: contract.RefACL, Name: e.id()} }

func (e entry) String() string { return "the ACL entry of " + e.Subject + " on " + e.Path }

// guest returns the id of the guest whose path the entry is on, or 0.
func (e entry) guest() int {
	id, _ := strconv.Atoi(strings.TrimPrefix(e.Path, "/vms/"))
	return id
}

// listed reads a row of Proxmox's list.
func listed(row pve.Grant) grant {
	return grant{entry{row.Path, subjectKind(row.Kind), pve.RepairUTF8(string(row.Subject)), row.Role}, bool(row.Propagate)}
}

// readEntries returns the entries that the login may see, sorted.
func readEntries(ctx context.Context, c *object.Cluster) ([]grant, error) {
	rows, err := c.Grants(ctx)
	grants := make([]grant, len(rows))
	for i, row := range rows {
		grants[i] = listed(row)
	}
	slices.SortFunc(grants, func(a, b grant) int { return strings.Compare(a.id(), b.id()) })
	return grants, err
}

func (e entry) isIn(grants []grant) bool {
	return slices.ContainsFunc(grants, func(g grant) bool { return g.entry == e })
}

func (e entry) params() pve.Params {
	return pve.Params{}.Set("path", e.Path).Set("roles", e.Role).Set(string(e.Kind)+"s", e.Subject)
}

func (g grant) put(ctx context.Context, c *object.Cluster) error {
	return c.Put(ctx, aclPath, g.params().SetBool("propagate", g.Propagate), nil)
}

func (e entry) revoke(ctx context.Context, c *object.Cluster) error {
	return c.Put(ctx, aclPath, e.params().SetBool("delete", true), nil)
}

// added and removed are the steps of put and revoke.
func (g grant) added(r *rights)   { r.entries[g.entry] = g.Propagate }
func (e entry) removed(r *rights) { delete(r.entries, e) }
