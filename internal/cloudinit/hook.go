package cloudinit

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

// The boot hook runs in the guest at each boot. It applies the edits that cloud-init would
// apply only under a new instance id, which would also repeat runcmd and make new host keys.
var (
	//go:embed hook/boot.sh
	bootScript string
	//go:embed hook/login.py
	loginScript string
	//go:embed hook/network.py
	networkScript string
)

// Login is what a guest was given to log in with. An empty User is the image's own.
type Login struct {
	User string   `json:"user"`
	Keys []string `json:"keys"`
	// Password is a Seed's PasswordVersion, any other text for a password without one, or empty for none.
	Password string `json:"password"`
}

// hookSettings are what the scripts cannot learn from cloud-init.
type hookSettings struct {
	// Password is as in Login.
	Password     string   `json:"password,omitempty"`
	PasswordHash string   `json:"password_hash,omitempty"`
	Former       *Login   `json:"former,omitempty"`
	DNSServers   []string `json:"dns_servers,omitempty"`
	DNSDomains   []string `json:"dns_domains,omitempty"`
}

func (s Seed) bootHook(passwordHash string) (string, error) {
	settings := hookSettings{Former: s.Former}
	if passwordHash != "" {
		settings.Password, settings.PasswordHash = cmp.Or(s.PasswordVersion, passwordHash), passwordHash
	}
	if s.NetworkData == "" {
		settings.DNSServers, settings.DNSDomains = s.DNSServers, s.DNSDomains
	}
	text, err := json.Marshal(settings)
	// In hex, no setting can end the script or a string in it.
	call := fmt.Sprintf("\n\nmain(json.loads(bytes.fromhex('%x')))", text)
	return strings.NewReplacer("@LOGIN@", loginScript+call, "@NETWORK@", networkScript+call).Replace(bootScript), err
}

var talosConfig = regexp.MustCompile(`(?m)^"?(version|apiVersion)"?: *"?v1alpha1\b`)

// IgnoresVendorData says why the guest will see neither the login nor the boot hook, or returns "".
func (s Seed) IgnoresVendorData() string {
	var keys struct {
		Vendor struct{ Enabled *bool } `yaml:"vendor_data"`
	}
	switch {
	case s.Windows:
		return "Cloudbase-Init reads no vendor data"
	case !isCloudConfig(s.UserData):
		if !otherType.MatchString(s.UserData) && talosConfig.MatchString(s.UserData) {
			return "Talos reads no vendor data"
		}
	case yaml.Unmarshal([]byte(s.UserData), &keys) == nil && keys.Vendor.Enabled != nil && !*keys.Vendor.Enabled:
		return "user_data turns vendor_data.enabled off"
	}
	return ""
}
