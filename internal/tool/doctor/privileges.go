package doctor

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"terraform.local/pve/proxmox/internal/pve"
)

// gap is what is missing on one ACL path.
type gap struct {
	level      Level
	lines      []string
	privileges []pve.Privilege
}

func (e *examination) checkPrivileges(ctx context.Context, nodes []string, storages []pve.Storage) {
	held, err := e.client.Permissions(ctx)
	if e.failed(Privileges, err) {
		return
	}
	if user, token, isToken := strings.Cut(e.client.Identity(), "!"); isToken && len(held) == 0 {
		e.add(Failure, Privileges, "the token has no privileges at all. By default a token does not get those of its user",
			"# To give it all that its user has, on a node (or grant them one by one, below):",
			command("pveum", "user", "token", "modify", user, token, "--privsep", "0"))
	}
	e.checkPools(ctx, held)

	gaps := map[string]*gap{}
	for _, n := range slices.Concat(e.guestNeeds(held), e.storageNeeds(storages), []need{e.bridgeNeed(ctx, held, nodes)}, nodeNeeds(held, nodes)) {
		met, unmet := n.split(held)
		if len(met) > 0 {
			e.add(OK, Privileges, fmt.Sprintf("may %s: %s", n.purpose, join(met, ", ")))
		}
		for _, path := range unmet {
			if gaps[path] == nil {
				gaps[path] = &gap{level: Warning}
			}
			gaps[path].add(n, missing(held, path, n.privileges))
		}
	}
	for _, path := range slices.Sorted(maps.Keys(gaps)) {
		g := gaps[path]
		e.add(g.level, Privileges, "missing on "+path+":\n"+join(g.lines, "\n"), e.grant(held, path, g.privileges)...)
	}
}

func (e *examination) checkPools(ctx context.Context, held pve.Permissions) {
	for _, pool := range e.scope.Pools {
		if !has(held, "/pool/"+pool, pve.PoolAudit) {
			continue
		}
		if pools, err := e.client.Pools(ctx); !e.failed(Privileges, err) && !slices.Contains(pools, pool) {
			e.add(Failure, Privileges, "there is no pool "+pool, command("pveum", "pool", "add", pool))
		}
	}
}

// split returns the paths on which the need is met, and those to be fixed.
func (n need) split(held pve.Permissions) (met, unmet []string) {
	for _, path := range n.paths {
		if len(missing(held, path, n.privileges)) == 0 {
			met = append(met, path)
		} else {
			unmet = append(unmet, path)
		}
	}
	switch {
	case !n.anyPath || len(unmet) == 0:
		return met, unmet
	case len(met) > 0:
		return met, nil
	}
	return nil, unmet[:1]
}

func (g *gap) add(n need, lacking []pve.Privilege) {
	if n.without == Failure {
		g.level = Failure
	}
	g.lines = append(g.lines, fmt.Sprintf("- %s, to %s", join(lacking, ", "), n.purpose))
	g.privileges = append(g.privileges, lacking...)
}

// has reports whether a privilege is held on a path; for a path that only
// holds others, on the objects below it.
func has(held pve.Permissions, path string, privilege pve.Privilege) bool {
	if path == "/vms" || path == "/storage" || path == localZone {
		path += "/*"
	}
	return held.AllowsInPool(path, "", privilege) != pve.Denied
}

func missing(held pve.Permissions, path string, wanted []pve.Privilege) []pve.Privilege {
	return slices.DeleteFunc(slices.Clone(wanted), func(p pve.Privilege) bool { return has(held, path, p) })
}

// grant returns the commands that add privileges on a path. An ACL entry
// replaces what is inherited, so the role also holds what the login has there.
func (e *examination) grant(held pve.Permissions, path string, lacking []pve.Privilege) []string {
	privileges := slices.Clone(lacking)
	for _, onPath := range held {
		for p := range onPath {
			if held.AllowsInPool(path, "", p) == pve.Allowed {
				privileges = append(privileges, p)
			}
		}
	}
	slices.Sort(privileges)
	list := join(slices.Compact(privileges), ",")
	// Named for its content, so that a role of that name is already the right one.
	sum := sha256.Sum256([]byte(list))
	role := fmt.Sprintf("Terraform-%x", sum[:3])

	fix := []string{command("pveum", "role", "add", role, "--privs", list)}
	user, _, isToken := strings.Cut(e.client.Identity(), "!")
	if isToken {
		fix = append(fix, command("pveum", "acl", "modify", path, "--roles", role, "--tokens", e.client.Identity()))
	}
	if user == "root@pam" {
		return fix
	}
	if isToken {
		fix = append(fix, "# Only if the token's user lacks them too; this replaces what the user inherits there:")
	}
	return append(fix, command("pveum", "acl", "modify", path, "--roles", role, "--users", user))
}
