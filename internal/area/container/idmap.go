package container

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"terraform.local/pve/proxmox/internal/option"
)

// idRange maps count ids of a container, from first on, to those from host on.
type idRange struct {
	kind               idKind
	first, host, count int64
}

// idKind is "u" for users, or "g" for groups.
type idKind string

var idKinds = []idKind{"u", "g"}

func (k idKind) noun() string { return map[idKind]string{"u": "user", "g": "group"}[k] }

func (r idRange) String() string { return fmt.Sprintf("%s %d %d %d", r.kind, r.first, r.host, r.count) }

// rangeText matches a range of lxc.idmap, and one of a mount.
var rangeText = regexp.MustCompile(`^([ug])[\s:]+(\d{1,10})[\s:]+(\d{1,10})[\s:]+(\d{1,10})$`)

func parseRange(text string) (idRange, bool) {
	match := rangeText.FindStringSubmatch(strings.ToLower(strings.TrimSpace(text)))
	if match == nil {
		return idRange{}, false
	}
	number := func(i int) int64 { n, _ := strconv.ParseInt(match[i], 10, 64); return n }
	return idRange{idKind(match[1]), number(2), number(3), number(4)}, true
}

func normalRange(text string) string {
	if r, ok := parseRange(text); ok {
		return r.String()
	}
	return text
}

func checkRange(v option.Value) error {
	switch r, ok := parseRange(v.Text()); {
	case !ok:
		return fmt.Errorf(`must be u or g, the first id in the container, the first id on the node and the count, as in "u 0 100000 65536", not %q`, v.Text())
	case r.count == 0:
		return fmt.Errorf("has the count 0; remove %q", v.Text())
	case max(r.first, r.host)+r.count > math.MaxUint32:
		return fmt.Errorf("goes beyond the highest id, %d; shorten %q", int64(math.MaxUint32-1), v.Text())
	}
	return nil
}

// idMap is a list of ranges, of which the first that has an id decides.
type idMap []idRange

// What Proxmox uses without lxc.idmap lines, and what a new node's /etc/subuid and /etc/subgid hold.
var (
	unprivilegedIDs = idMap{{"u", 0, 100000, 65536}, {"g", 0, 100000, 65536}}
	privilegedIDs   = idMap{{"u", 0, 0, math.MaxUint32}, {"g", 0, 0, math.MaxUint32}}
)

const defaultSubIDs = "root:100000:65536"

// parseIDMap reads a container's map or a mount's.
func parseIDMap(text string) (m idMap) {
	for _, line := range linesOf(strings.ReplaceAll(text, ";", "\n")) {
		if r, ok := parseRange(line); ok {
			m = append(m, r)
		}
	}
	return m
}

// lookUp returns what an id maps to, or -1.
func (m idMap) lookUp(kind idKind, id int64) int64 {
	for _, r := range m {
		if r.kind == kind && r.first <= id && id < r.first+r.count {
			return r.host + id - r.first
		}
	}
	return -1
}

// maxRanges is the kernel's limit, for users and for groups.
const maxRanges = 340

// fault says why a container cannot start with the map, or returns "".
func (m idMap) fault() string {
	for _, kind := range idKinds {
		ranges := slices.DeleteFunc(slices.Clone(m), func(r idRange) bool { return r.kind != kind })
		switch {
		case m.lookUp(kind, 0) < 0:
			return fmt.Sprintf(`It lacks %s 0, which is root. Add a range such as "%s 0 100000 1000".`, kind.noun(), kind)
		case len(ranges) > maxRanges:
			return fmt.Sprintf("It has %d ranges of %ss, and Linux takes %d. Join some of them.", len(ranges), kind.noun(), maxRanges)
		}
		for i, a := range ranges {
			for _, b := range ranges[:i] {
				if id := max(a.first, b.first); id < min(a.first+a.count, b.first+b.count) {
					return fmt.Sprintf("%q and %q both have the container's %s %d. Shorten one of them.", b, a, kind.noun(), id)
				}
				if id := max(a.host, b.host); id < min(a.host+a.count, b.host+b.count) {
					return fmt.Sprintf("%q and %q both have the node's %s %d. Shorten or move one of them.", b, a, kind.noun(), id)
				}
			}
		}
	}
	return ""
}

// differing returns the parts of the map that the other maps to something else, or not at all.
func (m idMap) differing(other idMap) (parts idMap) {
	var edges []int64
	for _, r := range slices.Concat(m, other) {
		edges = append(edges, r.first, r.first+r.count)
	}
	edges = slices.Compact(slices.Sorted(slices.Values(edges)))
	for _, kind := range idKinds {
		for i := 1; i < len(edges); i++ {
			part := idRange{kind, edges[i-1], m.lookUp(kind, edges[i-1]), edges[i] - edges[i-1]}
			if part.host < 0 || part.host == other.lookUp(kind, part.first) {
				continue
			}
			if n := len(parts) - 1; n >= 0 && parts[n].kind == kind && parts[n].first+parts[n].count == part.first && parts[n].host+parts[n].count == part.host {
				parts[n].count += part.count
			} else {
				parts = append(parts, part)
			}
		}
	}
	return parts
}

func (m idMap) hasRoot() bool { return m.lookUp("u", 0) >= 0 || m.lookUp("g", 0) >= 0 }

// outside returns the ranges whose ids on the node are not all root's to map, by the texts of /etc/subuid and /etc/subgid.
func (m idMap) outside(subuid, subgid string) (missing idMap) {
	var allowed idMap
	for kind, text := range map[idKind]string{"u": subuid, "g": subgid} {
		for _, line := range linesOf(text) {
			owner, numbers, _ := strings.Cut(line, ":")
			var first, count int64
			if _, err := fmt.Sscanf(numbers, "%d:%d", &first, &count); err == nil && (owner == "root" || owner == "0") {
				allowed = append(allowed, idRange{kind, first, first, count})
			}
		}
	}
	for _, r := range m {
		isRootsOwn := r.host == 0 && r.count == 1
		if !isRootsOwn && (idMap{{r.kind, r.host, r.host, r.count}}).differing(allowed) != nil {
			missing = append(missing, r)
		}
	}
	return missing
}

// grants returns the commands that let root map the ranges.
func (m idMap) grants() string {
	var commands []string
	for _, r := range m {
		commands = append(commands, fmt.Sprintf("  echo root:%d:%d >> /etc/sub%sid", r.host, r.count, r.kind))
	}
	return strings.Join(commands, "\n")
}

func inContainer(r idRange) int64 { return r.first }
func onNode(r idRange) int64      { return r.host }

// describe names the ranges by the ids of one side, as in "user 1000 and groups 44 to 46".
func (m idMap) describe(first func(idRange) int64) string {
	var names []string
	for _, r := range slices.SortedStableFunc(slices.Values(m), func(a, b idRange) int { return cmp.Compare(b.kind, a.kind) }) {
		name := fmt.Sprintf("%s %d", r.kind.noun(), first(r))
		if r.count > 1 {
			name = fmt.Sprintf("%ss %d to %d", r.kind.noun(), first(r), first(r)+r.count-1)
		}
		names = append(names, name)
	}
	return option.Enumerate(names, "and")
}

// forMount returns the map as a mount's id_map takes it.
func (m idMap) forMount() string {
	var ranges []string
	for _, r := range m {
		ranges = append(ranges, strings.ReplaceAll(r.String(), " ", ":"))
	}
	return strings.Join(ranges, ";")
}
