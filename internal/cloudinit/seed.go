// Package cloudinit builds the NoCloud image from which a guest's cloud-init
// reads its configuration. It knows neither Terraform nor Proxmox.
//
// The user's own data is never edited. The other settings travel beside it: the
// hostname and SSH keys in meta-data, the login in vendor-data, and addresses
// in network-config. A boot hook in vendor-data applies later edits of them.
package cloudinit

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// The names under which cloud-init looks for each document.
const (
	UserDataFile    = "user-data"
	MetaDataFile    = "meta-data"
	VendorDataFile  = "vendor-data"
	NetworkDataFile = "network-config"
)

// Seed is one guest's cloud-init configuration.
type Seed struct {
	// InstanceID names the instance. A guest that sees a new one runs first boot again.
	InstanceID string
	// Hostname is short or fully qualified. Empty leaves the guest's own.
	Hostname string
	// User renames the image's default user.
	User string
	// Password is plain text or a crypt(3) hash. Only a hash reaches the image.
	Password string
	// PasswordRevision replaces Password in the digest, which is not secret.
	PasswordRevision string
	// PasswordVersion, if set, decides in place of Password whether a guest takes it for a new one.
	PasswordVersion string
	// Former is the login that the guest may have got from something other than a seed with the boot hook.
	Former *Login
	// SSHKeys are authorized_keys entries; one element may hold several lines.
	SSHKeys    []string
	DNSServers []string
	DNSDomains []string
	// Fallback fills in the DNS settings that are left out, on NICs with a static address.
	// It is not the user's choice, so the digest ignores it.
	Fallback Resolver
	// Windows says that Cloudbase-Init reads the seed.
	Windows bool
	// Upgrade upgrades the packages at first boot.
	Upgrade bool
	// NICs lists the guest's network devices, the first one first.
	NICs []NIC

	// UserData, VendorData and NetworkData are the user's own documents.
	// NetworkData takes the place of NICs and the DNS settings.
	UserData, VendorData, NetworkData string
	// UserDataVersion is set if UserData is a secret, and replaces it in the digest.
	UserDataVersion string
}

// ForClones returns the seed for a template. Its clones have other names and
// MACs, so it names no host and no device, and each clone asks DHCP on its first NIC.
func (s Seed) ForClones() Seed {
	s.Hostname, s.NICs, s.DNSServers, s.DNSDomains = "", nil, nil, nil
	return s
}

// Digest identifies what the seed tells a guest, apart from the instance id.
// Images cannot be compared instead: they embed the time and a salt.
//
// Guests keep their digest, so a change to this encoding rewrites every seed.
func (s Seed) Digest() string {
	h := sha256.New()
	add := func(name string, values ...string) {
		for _, v := range values {
			if v != "" {
				_, _ = fmt.Fprintf(h, "%s %d %s\n", name, len(v), v)
			}
		}
	}
	add("hostname", s.hostname())
	add("user", s.User)
	add("password", s.PasswordRevision)
	add("key", s.keys()...)
	add("upgrade", fmt.Sprint(s.Upgrade))
	if add("user-data-version", s.UserDataVersion); s.UserDataVersion == "" {
		add(UserDataFile, s.UserData)
	}
	add(VendorDataFile, s.VendorData)
	add(NetworkDataFile, s.NetworkData)
	for _, n := range s.configuredNICs() {
		add("nic", strings.Join([]string{n.name(), n.mac(), n.IPv4, n.Gateway4, n.IPv6, n.Gateway6}, " "))
		add("dns", s.DNSServers...)
		add("domain", s.DNSDomains...)
	}
	return hex.EncodeToString(h.Sum(nil))
}

// Files returns the image's documents by file name.
func (s Seed) Files() (map[string][]byte, error) {
	if s.InstanceID == "" {
		return nil, errors.New("a cloud-init seed needs an instance id")
	}
	meta, metaErr := marshal(metaData{InstanceID: s.InstanceID, Hostname: s.hostname(), PublicKeys: s.keys()})
	vendor, vendorErr := s.vendorData()
	network, networkErr := s.networkData()
	if err := errors.Join(metaErr, vendorErr, networkErr); err != nil {
		return nil, err
	}
	files := map[string][]byte{MetaDataFile: meta, VendorDataFile: vendor, UserDataFile: []byte(s.UserData)}
	if s.UserData == "" {
		// cloud-init ignores an image that lacks this file.
		files[UserDataFile] = []byte(cloudConfigHeader + "\n{}\n")
	}
	if network != nil {
		files[NetworkDataFile] = network
	}
	return files, nil
}

// metaData holds the SSH keys, because cloud-init adds them to those in the user data.
// Keys in vendor data would be replaced instead.
type metaData struct {
	InstanceID string   `yaml:"instance-id"`
	Hostname   string   `yaml:"local-hostname,omitempty"`
	PublicKeys []string `yaml:"public-keys,omitempty"`
}

func (s Seed) hostname() string {
	if s.Hostname == "" || strings.Contains(s.Hostname, ".") || len(s.DNSDomains) == 0 {
		return s.Hostname
	}
	return s.Hostname + "." + s.DNSDomains[0]
}

// keys returns the SSH keys one by one, sorted and without repeats.
func (s Seed) keys() []string {
	var keys []string
	for line := range strings.Lines(strings.Join(s.SSHKeys, "\n")) {
		if line = strings.TrimSpace(line); line != "" && !strings.HasPrefix(line, "#") {
			keys = append(keys, line)
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}
