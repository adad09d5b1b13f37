package guest

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

// Preflight checks a plan against the cluster. A check that the login may not make, or that fails, is skipped.
type Preflight struct {
	Client *pve.Client
	// Node is where the guest will be.
	Node string

	m        Manager
	d        Delta
	planning bool
	problems contract.Problems
	// lacking holds the needs that are not met, by ACL path.
	lacking map[string][]Need
}

// PreflightStep is a Step with checks of its own.
type PreflightStep interface {
	Preflight(ctx context.Context, s *Preflight)
}

// preflight trusts the lists that this run has already fetched, unless they speak against the plan.
func (m Manager) preflight(ctx context.Context, d Delta, planning bool) contract.Problems {
	check := func(ctx context.Context) contract.Problems {
		s := &Preflight{Client: m.client, Node: d.Target[KeyNode], m: m, d: d, planning: planning, lacking: map[string][]Need{}}
		s.run(ctx)
		s.reportLacking(ctx)
		return s.problems
	}
	if problems := check(pve.Stale(ctx)); len(problems) == 0 || planning && d.Phase == Existing {
		return problems
	}
	return check(ctx)
}

func (s *Preflight) run(ctx context.Context) {
	if !s.node(ctx) {
		return
	}
	for _, r := range s.d.refs {
		s.object(ctx, r)
	}
	for _, step := range s.d.Steps {
		if checked, ok := step.(PreflightStep); ok {
			checked.Preflight(ctx, s)
		}
	}
	if s.d.cloneSourceUnread() {
		return
	}
	for _, need := range s.d.needs {
		s.Need(ctx, need)
	}
}

// Add notes a problem. The summary names the cause, and the detail the way out.
func (s *Preflight) Add(severity contract.Severity, missing contract.Ref, path option.Path, summary, detail string) {
	s.problems.Add(contract.Problem{Severity: severity, Missing: missing, Path: path, Summary: s.d.Label() + ": " + summary, Detail: detail})
}

func (s *Preflight) node(ctx context.Context) bool {
	if s.Node == "" || option.HasUnknown(s.Node) {
		return false
	}
	resources, err := s.Client.Resources(ctx)
	switch node, found := resources.Node(s.Node); {
	case err != nil || node.Online:
		return true
	case !found:
		s.Add(contract.Error, contract.Ref{}, option.Path{"node"}, fmt.Sprintf("there is no node %q", s.Node), "The cluster has "+option.Enumerate(resources.NodeNames(), "and")+".")
	default:
		s.Add(contract.ErrorAtApply, contract.Ref{}, option.Path{"node"}, "node "+s.Node+" is offline", "Apply again when it is back, or choose another node.")
	}
	return false
}

// Need checks one privilege.
func (s *Preflight) Need(ctx context.Context, need Need) {
	identity := s.Client.Identity()
	if need.AnyOf == nil {
		if !s.Client.IsRoot() {
			s.Add(contract.Error, contract.Ref{}, need.For, "only root@pam can change "+need.For.String(), fmt.Sprintf(
				"Proxmox allows that only to root@pam logged in with its password, never to an API token, and this login is %s. %s",
				identity, cmp.Or(need.Instead, "Leave the option out, or set the provider's username and password.")))
		}
		return
	}
	permissions, _ := s.Client.Permissions(ctx)
	path, pool := need.ACLPath, ""
	if path == "" {
		path, pool = "/vms/"+strconv.Itoa(cmp.Or(s.d.Seen.ID(), s.d.Want.Get("vm_id").Int())), s.d.Target[KeyPool]
	}
	if option.HasUnknown(pool) || path == "/vms/0" && s.d.Want.Get("vm_id").IsUnknown() ||
		slices.ContainsFunc(need.AnyOf, func(p pve.Privilege) bool { return permissions.AllowsInPool(path, pool, p) != pve.Denied }) {
		return
	}
	where := strings.TrimSuffix(path, "/0")
	if pool != "" {
		where += " or /pool/" + pool
	}
	s.lacking[where] = append(s.lacking[where], need)
}

// reportLacking gives one problem for each ACL path.
func (s *Preflight) reportLacking(ctx context.Context) {
	for _, where := range slices.Sorted(maps.Keys(s.lacking)) {
		var privileges, uses []string
		for _, need := range s.lacking[where] {
			if privilege := string(need.AnyOf[0]); !slices.Contains(privileges, privilege) {
				privileges, uses = append(privileges, privilege), append(uses, cmp.Or(need.For.String(), "creating the guest")+" takes "+privilege)
			}
		}
		way := fmt.Sprintf("Grant %s a role that has what is missing; `pvetf doctor` prints the commands.", s.Client.Identity())
		if pools := s.usablePools(ctx); s.d.Phase == NotCreated && s.d.Target[KeyPool] == "" && strings.HasPrefix(where, "/vms") && pools != nil {
			way = "Set pool to " + option.Alternatives(pools) + ", where the login may create guests. Or else: " + way
		}
		s.Add(contract.ErrorAtApply, contract.Ref{Kind: contract.RefACL}, s.lacking[where][0].For, fmt.Sprintf("the login lacks %s on %s", option.Enumerate(privileges, "and"), where),
			"In this plan "+option.Enumerate(uses, "and")+". "+way)
	}
}

func (s *Preflight) usablePools(ctx context.Context) []string {
	var pools []string
	permissions, _ := s.Client.Permissions(ctx)
	for _, path := range slices.Sorted(maps.Keys(permissions)) {
		if pool, found := strings.CutPrefix(path, "/pool/"); found && permissions.Allows(path, pve.VMAllocate) == pve.Allowed {
			pools = append(pools, pool)
		}
	}
	return pools
}

func (s *Preflight) object(ctx context.Context, r ref) {
	switch r.Kind {
	case contract.RefStorage:
		s.storage(ctx, r)
	case contract.RefBridge:
		s.bridge(ctx, r)
	case contract.RefFile:
		s.file(ctx, r)
	case refImage:
		s.image(ctx, r)
	case contract.RefVolume:
		s.volume(ctx, r)
	case contract.RefPool:
		s.pool(ctx, r)
	case refCPUs:
		s.cpus(ctx, r)
	case refNotInSnapshot:
		s.notInSnapshot(ctx, r)
	default:
		s.mapping(ctx, r)
	}
}

func (s *Preflight) cpus(ctx context.Context, r ref) {
	resources, _ := s.Client.Resources(ctx)
	if node, _ := resources.Node(s.Node); node.CPUs > 0 && r.count > node.CPUs {
		s.Add(contract.Error, contract.Ref{}, r.path, fmt.Sprintf("it would not start with %d CPUs, as node %s has %d", r.count, s.Node, node.CPUs),
			"Lower cores or sockets, choose a larger node, or set running = false.")
	}
}

func available(names []string, none string) string {
	if len(names) == 0 {
		return none
	}
	return "These would do: " + option.Enumerate(names, "and") + "."
}

func (s *Preflight) bridge(ctx context.Context, r ref) {
	bridges, err := s.Client.Bridges(ctx, s.Node)
	var names []string
	for _, bridge := range bridges {
		names = append(names, bridge.Name)
	}
	if err == nil && !slices.Contains(names, r.Name) {
		s.Add(contract.ErrorAtApply, r.Ref, r.path, fmt.Sprintf("node %s has no bridge %q", s.Node, r.Name),
			fmt.Sprintf("Or the login lacks %s on /sdn/zones/localnetwork/%s. %s", pve.SDNUse, r.Name, available(names, "It may use none there.")))
		return
	}
	if i := slices.Index(names, r.Name); i >= 0 && bridges[i].Type != "vnet" {
		path := "/sdn/zones/localnetwork/" + r.Name
		if vlan := s.d.Target.Props(r.path[len(r.path)-2]).Get("tag"); vlan != "" {
			path += "/" + vlan
		}
		if !option.HasUnknown(path) {
			s.Need(ctx, Need{For: r.path, ACLPath: path, AnyOf: []pve.Privilege{pve.SDNUse}})
		}
	}
}

func (s *Preflight) pool(ctx context.Context, r ref) {
	permissions, _ := s.Client.Permissions(ctx)
	pools, err := s.Client.Pools(ctx)
	if err == nil && permissions.Allows("/pool/"+r.Name, pve.PoolAudit) == pve.Allowed && !slices.Contains(pools, r.Name) {
		s.Add(contract.ErrorAtApply, r.Ref, r.path, fmt.Sprintf("there is no pool %q", r.Name), "Create it with proxmox_pool. "+available(pools, ""))
	}
}

func (s *Preflight) mapping(ctx context.Context, r ref) {
	mappings, err := s.Client.Mappings(ctx, pve.MappingKind(r.Kind))
	var names []string
	for _, mapping := range mappings {
		if slices.Contains(mapping.Nodes, s.Node) {
			names = append(names, mapping.Name)
		}
	}
	aclPath := "/mapping/" + string(r.Kind) + "/" + r.Name
	if err == nil && !slices.Contains(names, r.Name) {
		s.Add(contract.ErrorAtApply, r.Ref, r.path, fmt.Sprintf("node %s has no %s mapping %q", s.Node, r.Kind, r.Name),
			fmt.Sprintf("Or the login lacks %s on %s. %s", pve.MappingUse, aclPath, available(names, "Create the mapping first.")))
		return
	}
	s.Need(ctx, Need{For: r.path, ACLPath: aclPath, AnyOf: []pve.Privilege{pve.MappingUse}})
}

// Preflight implements PreflightStep: all that the guest takes along must exist on the other node.
func (m Migrate) Preflight(ctx context.Context, s *Preflight) {
	d, path := s.d, option.Path{"node"}
	for _, key := range d.Current.Keys() {
		volume := VolumeOf(d.Current[key])
		stays := d.Target[key] != "" && VolumeOf(d.Target[key]) == volume
		switch storage := volume.Storage(); {
		case NICSlots[0].Has(key) && d.Target.Props(key).Get("bridge") != "" && !option.HasUnknown(d.Target[key]):
			s.bridge(ctx, ref{Ref: contract.Ref{Kind: contract.RefBridge, Name: d.Target.Props(key).Get("bridge")}, path: option.Path{"nics", key, "bridge"}})
		case !d.traits.IsDrive(key) || storage == "" || d.Shared[storage]:
		case d.Kind.NodeBinding(key, d.Target[key]) == Medium && !d.Shared[VolumeOf(d.Target[key]).Storage()]:
			s.Add(contract.ErrorAtApply, contract.Ref{}, path, fmt.Sprintf("%s keeps it from migrating", key),
				fmt.Sprintf("%s is on a local storage. Empty the drive, or use a file on shared storage.", VolumeOf(d.Target[key])))
		case d.Kind.NodeBinding(key, d.Current[key]) == Medium:
		case stays && (!d.Owns(volume) || volume.IsLinked() || s.willBeLinked(ctx, storage)):
			s.Add(contract.ErrorAtApply, contract.Ref{}, path, fmt.Sprintf("%s cannot leave %s", key, d.Current[KeyNode]),
				fmt.Sprintf("%s is on a local storage, and is a linked clone or not the guest's own. Keep the guest on that node, or use shared storage or a full clone.", volume))
		default:
			s.storage(ctx, ref{Ref: contract.Ref{Kind: contract.RefStorage, Name: cmp.Or(m.Storages[storage], storage)}, path: path, content: d.traits.DiskContent})
		}
	}
}

// willBeLinked reports whether a clone's volumes on the storage will depend on the template's.
func (s *Preflight) willBeLinked(ctx context.Context, name string) bool {
	if s.d.Phase != NotCreated || s.d.Want.Get("clone", "full").Text() != "0" {
		return false
	}
	storage, found, _ := s.Client.Storage(ctx, s.d.Current[KeyNode], name)
	return found && storage.Type != "lvmthin" && storage.Type != "btrfs"
}
