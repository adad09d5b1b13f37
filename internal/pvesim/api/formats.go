package api

import (
	"net/netip"
	"strings"
)

// Format checks a value and fails with PVE's text.
type Format func(value string) error

// Satisfying makes a Format from a test. A %s in message stands for the value.
func Satisfying(ok func(string) bool, message string) Format {
	return func(value string) error {
		if ok(value) {
			return nil
		}
		return Failf("%s", strings.ReplaceAll(message, "%s", value))
	}
}

// Matching makes a Format from a regular expression for the whole value.
func Matching(expr, message string) Format {
	return Satisfying(matcher("^(?:"+expr+`)\n?$`), message)
}

const (
	dnsLabel  = `[a-zA-Z0-9]([a-zA-Z0-9-]*[a-zA-Z0-9])?`
	emailUser = `[\w+~-]+(\.[\w+~-]+)*`
	email     = emailUser + `@[a-zA-Z0-9-]+(\.[a-zA-Z0-9-]+)*`
)

// The formats that several parts of the API share.
var (
	ConfigID        = Matching(`(?i)[a-z][a-z0-9_-]+`, "invalid configuration ID '%s'")
	BridgeID        = Matching(`[-_.\w]+`, "invalid bridge ID '%s'")
	GuestID         = Matching(`[1-9][0-9]{2,8}`, "value does not look like a valid VM ID")
	NodeName        = Matching(dnsLabel, "value does not look like a valid node name")
	DNSName         = Matching(`(`+dnsLabel+`\.)*`+dnsLabel, "value does not look like a valid DNS name")
	MACAddress      = Matching(`(?i)[a-f0-9][02468ace](:[a-f0-9]{2}){5}`, "value does not look like a valid unicast MAC address")
	Iface           = Matching(`(?i)[a-z][a-z0-9_]{1,20}([:.]\d+)?`, "invalid network interface name '%s'")
	Tag             = Matching(`(?i)[a-z0-9_][a-z0-9_+.-]*`, "invalid characters in tag")
	URLEncoded      = Matching(`[-%a-zA-Z0-9_.!~*'()]*`, "invalid urlencoded string: %s")
	Email           = Matching(email, "value does not look like a valid email address")
	EmailOrUsername = Matching(email+"|"+emailUser, "value does not look like a valid email address or user name")
	VolumeID        = Matching(`(?i)[a-z][a-z0-9_.-]*[a-z0-9]:.+`, "unable to parse volume ID '%s'")
	StartupOrder    = Matching(`(\s*|(order=|up=|down=)?\d+)(,(\s*|(order=|up=|down=)?\d+))*`, "unable to parse startup options")
	DiskSize        = Satisfying(sizePattern.MatchString, "value does not look like a valid disk size: %s")

	IPv4       = Satisfying(isIPv4, "value does not look like a valid IPv4 address")
	IPv6       = Satisfying(isIPv6, "value does not look like a valid IPv6 address")
	IP         = Satisfying(either(isIPv4, isIPv6), "value does not look like a valid IP address")
	CIDRv4     = Satisfying(isCIDRv4, "value does not look like a valid IPv4 CIDR network")
	CIDRv6     = Satisfying(isCIDRv6, "value does not look like a valid IPv6 CIDR network")
	CIDR       = Satisfying(either(isCIDRv4, isCIDRv6), "value does not look like a valid CIDR network")
	IPv4Config = Satisfying(either(matcher(`^(dhcp|manual)$`), isCIDRv4), "value does not look like a valid ipv4 network configuration")
	IPv6Config = Satisfying(either(matcher(`^(auto|dhcp|manual)$`), isCIDRv6), "value does not look like a valid ipv6 network configuration")
	Address    = Satisfying(either(isIPv6, func(s string) bool { return DNSName(s) == nil }), "value does not look like a valid address: %s")

	storageIDChars = Matching(`(?i)[a-z][a-z0-9_.-]*[a-z0-9]`, "storage ID '%s' contains illegal characters")
	poolIDChars    = Matching(`[A-Za-z0-9._-]+(/[A-Za-z0-9._-]+){0,2}`, "pool name '%s' contains invalid characters")
)

// StorageID checks the name of a storage.
func StorageID(id string) error {
	if len(id) < 2 {
		return Failf("storage ID '%s' cannot be shorter than 2 characters", id)
	}
	return storageIDChars(id)
}

// PoolID checks the name of a pool.
func PoolID(id string) error {
	if strings.Count(strings.TrimRight(id, "/"), "/") > 2 {
		return Failf("pool name '%s' nested too deeply (max levels = 3)", id)
	}
	return poolIDChars(id)
}

// VMID declares a guest id.
func VMID() Prop { return Int().Format(GuestID).Range(100, 999_999_999) }

// Node declares the name of a node.
func Node() Prop { return String().Format(NodeName) }

// Storage declares the name of a storage.
func Storage() Prop { return String().Format(StorageID) }

// Pool declares the name of a pool.
func Pool() Prop { return String().Format(PoolID) }

// Digest declares the digest of a cluster configuration file.
func Digest() Prop { return String().MaxLen(64) }

func either(a, b func(string) bool) func(string) bool {
	return func(text string) bool { return a(text) || b(text) }
}

func isIPv4(text string) bool {
	addr, err := netip.ParseAddr(text)
	return err == nil && addr.Is4()
}

func isIPv6(text string) bool {
	addr, err := netip.ParseAddr(text)
	return err == nil && addr.Is6() && addr.Zone() == ""
}

func isCIDRv4(text string) bool {
	prefix, err := netip.ParsePrefix(text)
	return err == nil && prefix.Addr().Is4() && prefix.Bits() > 7
}

func isCIDRv6(text string) bool {
	prefix, err := netip.ParsePrefix(text)
	return err == nil && prefix.Addr().Is6() && prefix.Bits() > 7
}

// OrEmpty makes a format accept the empty string too.
func OrEmpty(check Format) Format {
	return func(value string) error {
		if value == "" {
			return nil
		}
		return check(value)
	}
}
