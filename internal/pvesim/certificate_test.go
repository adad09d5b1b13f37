package pvesim_test

import "regexp"

// What the CA says is its own, and not Proxmox's.
func init() {
	for key := range wordSet(`termsOfService location orders n`) {
		measuredText[key] = true
	}
	noise = append(noise, regexp.MustCompile(`Error: POST to https.*|validating challenge '[^']*'|failed - \d+: key`))
}
