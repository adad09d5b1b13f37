package firewall

import (
	"fmt"
	"net/netip"
	"regexp"
	"strconv"
	"strings"

	"terraform.local/pve/proxmox/internal/pvesim/api"
)

const namePattern = `[A-Za-z][A-Za-z0-9_-]+`

var (
	aliasReference = regexp.MustCompile(`^(dc/|guest/)?(` + namePattern + `)$`)
	ipsetReference = regexp.MustCompile(`^\+(?:dc/|guest/|sdn/)?(` + namePattern + `)$`)
	portRange      = regexp.MustCompile(`^(\d+)(?::(\d+))?$`)

	nameProp  = api.String().Pattern(namePattern).MinLen(2).MaxLen(64)
	groupProp = nameProp.MaxLen(18)

	errStrayComma = api.Failf("extraneous commas in list")
	ipOrCIDR      = api.Satisfying(func(text string) bool { return ipVersion(text) != 0 }, "value does not look like a valid IP address or CIDR network")
)

// ipVersion returns 4 or 6 for an address or a network, else 0.
func ipVersion(text string) int {
	address, err := netip.ParseAddr(text)
	if prefix, notPrefix := netip.ParsePrefix(text); notPrefix == nil {
		address, err = prefix.Addr(), nil
	}
	switch {
	case err != nil:
		return 0
	case address.Is4():
		return 4
	}
	return 6
}

// withoutHostMask drops the prefix length of a single address.
func withoutHostMask(cidr string) string {
	if ipVersion(cidr) == 4 {
		return strings.TrimSuffix(cidr, "/32")
	}
	return strings.TrimSuffix(cidr, "/128")
}

// parseAddresses checks a rule's source or dest and returns its IP version,
// which is 0 for the name of an alias or of an IP set.
func parseAddresses(text string) (version int, err error) {
	if text == "" || strings.HasPrefix(text, "+") || aliasReference.MatchString(text) {
		return 0, nil
	}
	if strings.HasSuffix(text, ",") {
		return 0, errStrayComma
	}
	for item := range strings.SplitSeq(text, ",") {
		first, last, isRange := strings.Cut(item, "-")
		v := ipVersion(first)
		if v == 0 || isRange && ipVersion(last) != v {
			return 0, api.Failf("invalid IP address: Invalid IP address %s", item)
		}
		if prefix, err := netip.ParsePrefix(item); err == nil && prefix != prefix.Masked() {
			return 0, api.Failf("invalid IP address: Invalid prefix %s/%d", binary(prefix.Addr()), prefix.Bits())
		}
		if version != 0 && v != version {
			return 0, api.Failf("detected mixed ipv4/ipv6 addresses in address list '%s'", text)
		}
		version = v
	}
	if strings.Contains(text, "-") && strings.Contains(text, ",") {
		return 0, api.Failf("you can't use a range in a list")
	}
	return version, nil
}

func binary(address netip.Addr) string {
	var bits strings.Builder
	for _, b := range address.AsSlice() {
		fmt.Fprintf(&bits, "%08b", b)
	}
	return bits.String()
}

func checkAddresses(text string) error {
	_, err := parseAddresses(text)
	return err
}

// checkPorts checks a list of ports, ranges and service names. With icmp, the
// names of ICMP types may stand for ports.
func checkPorts(text string, icmp bool) error {
	if text == "" {
		return nil
	}
	if strings.HasSuffix(text, ",") {
		return errStrayComma
	}
	numbers, hasICMP := 0, false
	for item := range strings.SplitSeq(text, ",") {
		switch match := portRange.FindStringSubmatch(item); {
		case match != nil:
			if err := checkPortRange(match[1], match[2]); err != nil {
				return err
			}
			numbers += 1 + api.Flag(match[2] != "")
		case icmp && (icmpTypes.has(item) || icmpv6Types.has(item)):
			hasICMP = true
		case !services.has(item):
			return api.Failf("invalid port '%s'", item)
		}
	}
	switch {
	case hasICMP && numbers > 0:
		return api.Failf("ICMP ports not allowed in port range")
	case numbers > 15:
		return api.Failf("too many entries in port list (> 15 numbers)")
	}
	return nil
}

func checkPortRange(first, last string) error {
	low, _ := strconv.Atoi(first)
	high, _ := strconv.Atoi(last)
	switch {
	case low > 65535:
		return api.Failf("invalid port '%s'", first)
	case high > 65535:
		return api.Failf("invalid port '%s'", last)
	case last != "" && low > high:
		return api.Failf("backwards range '%[1]s:%[2]s' not allowed, did you mean '%[2]s:%[1]s'?", first, last)
	}
	return nil
}

// comment returns a comment as it reads back from the file: its first line,
// trimmed. Perl takes "0" for none.
func comment(text string) string {
	if text == "0" {
		return ""
	}
	line, _, _ := strings.Cut(text, "\n")
	return strings.TrimSpace(line)
}
