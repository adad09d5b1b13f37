package lint

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agext/levenshtein"
)

// otherNames holds what Proxmox and other providers call an option, where that is nothing like its name here.
var otherNames = map[string]string{
	"datastore_id": "storage", "datastore": "storage", "file_format": "format", "file_id": "import_from", "iso": "file",
	"emulatessd": "ssd", "asyncio": "aio", "ro": "read_only", "size_gb": "size", "speed": "limits",
	"tag": "vlan", "vlan_id": "vlan", "vlan_tag": "vlan", "macaddr": "mac", "mac_address": "mac", "hwaddr": "mac",
	"rate_limit": "rate", "disconnected": "link_down", "mp": "path", "mapping_id": "mapping",
	"ip": "ipv4", "address": "ipv4", "ip6": "ipv6", "gw": "gateway4", "gateway": "gateway4", "gw6": "gateway6",
}

// suggestion names the nearest of the right names, or all of them if none is near.
func suggestion(wrong string, names []string) string {
	wrong = strings.ReplaceAll(strings.ToLower(wrong), "-", "_")
	if slices.Contains(names, otherNames[wrong]) {
		return fmt.Sprintf("Did you mean %q?", otherNames[wrong])
	}
	nearest, least := "", max(2, len(wrong)/2)+1
	for _, name := range names {
		last := name[strings.LastIndex(name, ".")+1:]
		distance := levenshtein.Distance(wrong, last, nil)
		if isAnagram(wrong, last) {
			distance = min(distance, 1)
		}
		if distance < least {
			nearest, least = name, distance
		}
	}
	if nearest != "" {
		return fmt.Sprintf("Did you mean %q?", nearest)
	}
	return "It takes " + strings.Join(slices.DeleteFunc(names, func(name string) bool { return strings.Contains(name, ".") }), ", ") + "."
}

// isAnagram catches swapped letters, which the edit distance counts twice.
func isAnagram(a, b string) bool {
	return slices.Equal(slices.Sorted(slices.Values([]byte(a))), slices.Sorted(slices.Values([]byte(b))))
}
