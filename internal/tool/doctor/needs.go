package doctor

import (
	"context"
	"maps"
	"slices"
	"strings"

	"terraform.local/pve/proxmox/internal/pve"
)

// A need is the privileges that the provider requires for one purpose.
type need struct {
	purpose    string
	severity   Level
	privileges []pve.Privilege
	paths      []string
	anyPath    bool // one of the paths is enough
}

// optional is a need whose lack is only a warning.
func optional(purpose string, paths []string, privilege pve.Privilege) need {
	return need{purpose: purpose, severity: Warning, privileges: []pve.Privilege{privilege}, paths: paths}
}

var manageGuests = []pve.Privilege{
	pve.VMAllocate, pve.VMAudit, pve.VMPowerMgmt, pve.ConfigCDROM, pve.ConfigCloudinit, pve.ConfigCPU,
	pve.ConfigDisk, pve.ConfigHWType, pve.ConfigMemory, pve.ConfigNetwork, pve.ConfigOptions,
}

func aclPaths(parent string, names []string) (paths []string) {
	for _, name := range names {
		paths = append(paths, parent+"/"+name)
	}
	return paths
}

func (e *examination) guestNeeds(have pve.Permissions) []need {
	paths := aclPaths("/pool", e.scope.Pools)
	if len(paths) == 0 {
		paths = guestPaths(have)
	}
	agent := []need{
		optional("read addresses from the guest agent", paths, pve.AgentAudit),
		optional(`wait for "cloud_init"`, paths, pve.AgentFileRead),
	}
	if !e.version.AtLeast(9, 0) {
		agent = []need{optional(`read addresses from the guest agent, and wait for "cloud_init"`, paths, pve.VMMonitor)}
	}
	needs := []need{
		{purpose: "manage guests", severity: Failure, privileges: manageGuests, paths: paths},
		optional("clone guests", paths, pve.VMClone),
		optional("migrate guests", paths, pve.VMMigrate),
	}
	needs = append(needs, agent...)
	if paths[0] != "/vms" {
		needs = append(needs, optional("see which pool a guest is in", paths, pve.PoolAudit))
	}
	return needs
}

// guestPaths guesses where the login is meant to keep its guests: everywhere,
// in the pools where it may create some, or in those where it has extra rights.
func guestPaths(have pve.Permissions) []string {
	if has(have, "/vms", pve.VMAllocate) {
		return []string{"/vms"}
	}
	for _, signs := range [][]pve.Privilege{{pve.VMAllocate}, manageGuests} {
		pools := slices.DeleteFunc(slices.Sorted(maps.Keys(have)), func(path string) bool {
			return !strings.HasPrefix(path+"/", "/pool/") ||
				!slices.ContainsFunc(signs, func(p pve.Privilege) bool { return has(have, path, p) && !has(have, "/vms", p) })
		})
		if len(pools) > 0 {
			return pools
		}
	}
	return []string{"/vms"}
}

func (e *examination) storageNeeds(storages []pve.Storage) []need {
	disks, files := aclPaths("/storage", storagesFor(storages, diskContent...)), aclPaths("/storage", storagesFor(storages, fileContent...))
	// What a hidden storage holds is unknown until the login may see it.
	for _, name := range e.scope.Storages {
		if !hasStorage(storages, name) {
			disks = append(disks, "/storage/"+name)
		}
	}
	if len(storages)+len(disks) == 0 {
		disks = []string{"/storage"}
	}
	inferred := len(e.scope.Storages) == 0
	return []need{
		{"allocate disks", Failure, []pve.Privilege{pve.DatastoreAllocateSpace, pve.DatastoreAudit}, disks, inferred},
		{"upload and download files", Warning, []pve.Privilege{pve.DatastoreAllocateTemplate, pve.DatastoreAudit}, files, inferred},
		{"delete files", Warning, []pve.Privilege{pve.DatastoreAllocate}, files, inferred},
	}
}

func (e *examination) bridgeNeed(ctx context.Context, have pve.Permissions, nodes []string) need {
	visible := map[string]pve.Bridge{}
	for _, node := range nodes {
		bridges, err := e.client.Bridges(ctx, node)
		e.failed(Privileges, err)
		for _, bridge := range bridges {
			visible[bridge.Name] = bridge
		}
	}
	n := need{purpose: "connect NICs", severity: Failure, privileges: []pve.Privilege{pve.SDNUse}, anyPath: len(e.scope.Bridges) == 0}
	names := e.scope.Bridges
	if n.anyPath {
		names = slices.Sorted(maps.Keys(visible))
	}
	for _, name := range names {
		n.paths = append(n.paths, bridgePath(have, name, visible[name].Type == "vnet"))
	}
	if len(n.paths) == 0 {
		n.paths = []string{localZone}
	}
	return n
}

const localZone = "/sdn/zones/localnetwork"

// bridgePath finds the ACL path that grants SDN.Use on a bridge or one of its VLANs. Proxmox does not list a vnet's zone,
// so for a vnet a grant on any zone counts.
func bridgePath(have pve.Permissions, name string, isVNet bool) string {
	own := localZone + "/" + name
	if isVNet {
		own = "/sdn/zones"
	}
	for _, path := range slices.Concat([]string{own}, slices.Sorted(maps.Keys(have))) {
		rest, inZone := strings.CutPrefix(path, "/sdn/zones/")
		parts := strings.Split(rest, "/")
		covers := path == own || inZone && (len(parts) > 1 && parts[1] == name || len(parts) == 1 && isVNet && path != localZone)
		if covers && has(have, path, pve.SDNUse) {
			return path
		}
	}
	return own
}

func nodeNeeds(have pve.Permissions, nodes []string) []need {
	paths := aclPaths("/nodes", nodes)
	download := optional("have a node download a URL", paths, pve.SysAccessNetwork)
	if older := []pve.Privilege{pve.SysAudit, pve.SysModify}; len(missing(have, "/", older)) == 0 {
		download.privileges, download.paths = older, []string{"/"}
	}
	return []need{optional("place guests by free memory", paths, pve.SysAudit), download}
}
