package host

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
)

// source is one entry of an APT file, as the API shows it.
type source struct {
	Types, URIs, Suites, Components []string
	FileType                        string
	Enabled                         int
}

// standard is a repository of Proxmox's own, and the file that it is added to.
type standard struct{ handle, name, uri, component, file string }

const sourcesDir = "/etc/apt/sources.list.d/"

var (
	suites       = map[core.Version]string{core.PVE8: "bookworm", core.PVE9: "trixie"}
	cephReleases = map[core.Version][]string{core.PVE8: {"Quincy", "Reef", "Squid"}, core.PVE9: {"Squid", "Tentacle"}}
	fileTypes    = map[core.Version]string{core.PVE8: "list", core.PVE9: "sources"}
)

func standards(version core.Version) (all []standard) {
	for _, release := range append([]string{""}, cephReleases[version]...) {
		for _, name := range []string{"Enterprise", "No-Subscription", "Test"} {
			channel, site := strings.ToLower(name), "http://download.proxmox.com/debian/"
			s := standard{handle: channel, name: name, component: "pve-" + channel, file: sourcesDir + "proxmox.sources"}
			if version == core.PVE8 {
				s.component, s.file = strings.Replace(s.component, "-test", "test", 1), "/etc/apt/sources.list"
			}
			if channel == "enterprise" {
				site, s.file = "https://enterprise.proxmox.com/debian/", sourcesDir+"pve-enterprise."+fileTypes[version]
			}
			if s.uri = site + "pve"; release != "" {
				ceph := "ceph-" + strings.ToLower(release)
				s = standard{ceph + "-" + channel, "Ceph " + release + " " + name, site + ceph, channel, sourcesDir + "ceph." + fileTypes[version]}
			}
			all = append(all, s)
		}
	}
	return all
}

func newSource(version core.Version, uri, suites, components string) *source {
	return &source{[]string{"deb"}, []string{uri}, strings.Fields(suites), strings.Fields(components), fileTypes[version], 1}
}

// installedSources has Debian's repositories, and the enterprise ones of Proxmox VE and of one release of Ceph.
func installedSources(version core.Version) map[string][]*source {
	const debian, security = "http://deb.debian.org/debian/", "http://security.debian.org/debian-security/"
	suite, files := suites[version], map[string][]*source{}
	if version == core.PVE8 {
		const parts = "main contrib"
		files["/etc/apt/sources.list"] = []*source{
			newSource(version, debian, suite, parts), newSource(version, debian, suite+"-updates", parts), newSource(version, security, suite+"-security", parts),
		}
	} else {
		const parts = "main contrib non-free-firmware"
		files[sourcesDir+"debian.sources"] = []*source{newSource(version, debian, suite+" "+suite+"-updates", parts), newSource(version, security, suite+"-security", parts)}
	}
	for _, s := range standards(version)[:4] {
		if strings.HasSuffix(s.handle, "enterprise") {
			files[s.file] = []*source{newSource(version, s.uri, suite, s.component)}
		}
	}
	return files
}

// entriesOf returns the entries of a standard repository, in the order of their files.
func (d *disk) entriesOf(s standard) (entries []*source) {
	for _, file := range slices.Sorted(maps.Keys(d.sources)) {
		for _, entry := range d.sources[file] {
			if entry.URIs[0] == s.uri && slices.Contains(entry.Components, s.component) {
				entries = append(entries, entry)
			}
		}
	}
	return entries
}

func sum(v any) [sha256.Size]byte {
	data, _ := json.Marshal(v) // It is plain data, which always encodes.
	return sha256.Sum256(data)
}

func (d *disk) sourcesDigest() string { return fmt.Sprintf("%x", sum(d.sources)) }

func aptRoutes(rt *core.Router) {
	const at = "/nodes/{node}/apt/repositories"
	digest := api.String().MaxLen(80)
	rt.Get(at, mayAudit, nil, listSources)
	rt.Put(at, mayModify, api.Schema{"handle": api.String().Required(), "digest": digest}, addStandard)
	rt.Post(at, mayModify, api.Schema{"path": api.String().Required(), "index": api.Int().Required(), "enabled": api.Bool(), "digest": digest}, switchSource)
}

func listSources(r *core.Request) (any, error) {
	d := diskOf(r)
	var files, offered []api.Object
	for _, file := range slices.Sorted(maps.Keys(d.sources)) {
		var entries []source
		for _, entry := range d.sources[file] {
			entries = append(entries, *entry)
		}
		files = append(files, api.Object{"path": file, "file-type": path.Ext(file)[1:], "repositories": entries, "digest": sum(entries)})
	}
	for _, s := range standards(r.Version) {
		row := api.Object{"handle": s.handle, "name": s.name, "description": "The packages of " + s.name + "."}
		if entries := d.entriesOf(s); entries != nil {
			row["status"] = api.Flag(slices.ContainsFunc(entries, func(entry *source) bool { return entry.Enabled == 1 }))
		}
		offered = append(offered, row)
	}
	return api.Object{"files": files, "standard-repos": offered, "errors": []any{}, "infos": []any{}, "digest": d.sourcesDigest()}, nil
}

func addStandard(r *core.Request) (any, error) {
	d, all, suite := diskOf(r), standards(r.Version), suites[r.Version]
	if err := core.CheckDigest(r.Params["digest"], d.sourcesDigest()); err != nil {
		return nil, err
	}
	i := slices.IndexFunc(all, func(s standard) bool { return s.handle == r.Params["handle"] })
	if i < 0 {
		return nil, api.Failf("no standard repository for handle '%s' on host product 'pve' and suite '%s'", r.Params["handle"], suite)
	}
	if s, entries := all[i], d.entriesOf(all[i]); entries != nil {
		entries[0].Enabled = 1
	} else {
		d.sources[s.file] = append(d.sources[s.file], newSource(r.Version, s.uri, suite, s.component))
	}
	return nil, nil
}

func switchSource(r *core.Request) (any, error) {
	d, index := diskOf(r), r.Params.Int("index")
	if err := core.CheckDigest(r.Params["digest"], d.sourcesDigest()); err != nil {
		return nil, err
	}
	switch entries := d.sources[r.Params["path"]]; {
	case entries == nil:
		return nil, api.Failf("invalid path - %s", r.Params["path"])
	case index < 0 || index >= len(entries):
		return nil, api.Failf("invalid index - %d", index)
	default:
		entries[index].Enabled = r.Params.IntOr("enabled", entries[index].Enabled)
	}
	return nil, nil
}

// AddSource appends an entry to one of a node's APT files, as an editor would. line is "TYPE URI SUITE COMPONENT...".
func AddSource(c *core.Cluster, node, file, line string) {
	d, words := (*core.State[disks](c))[node], strings.Fields(line)
	d.sources[file] = append(d.sources[file], &source{words[:1], words[1:2], words[2:3], words[3:], path.Ext(file)[1:], 1})
}
