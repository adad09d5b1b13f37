package vm

import (
	"testing"

	"terraform.local/pve/proxmox/internal/pve"
)

func TestWhichReleasesEnrollCertificates(t *testing.T) {
	for version, want := range map[string]bool{
		"8.3.20": false, "8.4.17": false, "8.4.18": true, "9.0.18": false, "9.1.6": false, "9.1.7": true, "9.1.19": true, "9.2.0": true, "10.0.1": true,
	} {
		if got := enrollsCertificates(pve.Version{Version: version}); got != want {
			t.Errorf("%s: %t, want %t", version, got, want)
		}
	}
}
