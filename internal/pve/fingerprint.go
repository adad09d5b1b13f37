package pve

import (
	"slices"
	"strings"
)

// Fingerprints returns the values in a config that tell a guest from a later one with its id, sorted:
// a VM's SMBIOS UUID, or a container's MAC addresses. A guest may have none.
func Fingerprints(typ GuestType, config map[string]string) (fingerprints []string) {
	for key, text := range config {
		switch {
		case typ == QEMU && key == "smbios1":
			fingerprints = append(fingerprints, strings.ToLower(ParseProps(text).Get("uuid")))
		case typ == LXC && strings.TrimRight(key, "0123456789") == "net":
			fingerprints = append(fingerprints, strings.ToUpper(ParseProps(text).Get("hwaddr")))
		}
	}
	slices.Sort(fingerprints)
	return slices.DeleteFunc(fingerprints, func(fingerprint string) bool { return fingerprint == "" })
}

// Identity returns a config's fingerprints, or the guest's type and name if it has none.
func Identity(typ GuestType, config map[string]string) []string {
	if fingerprints := Fingerprints(typ, config); len(fingerprints) > 0 {
		return fingerprints
	}
	return []string{string(typ) + " " + config["name"] + config["hostname"]}
}

// SameGuest reports whether two results of Identity or Fingerprints have anything in common.
func SameGuest(a, b []string) bool {
	return slices.ContainsFunc(a, func(item string) bool { return slices.Contains(b, item) })
}
