package provider

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"

	"terraform.local/pve/proxmox/internal/pve"
)

// DataDir returns the CLI's own folder. Both CLIs start the provider in the root module's folder.
func DataDir() string { return cmp.Or(os.Getenv("TF_DATA_DIR"), ".terraform") }

// notesDir returns a folder for each cluster and each state that a working folder can be used with.
func notesDir(dataDir string, endpoint pve.Endpoint) string {
	workspace, _ := os.ReadFile(filepath.Join(dataDir, "environment"))
	backend, _ := os.ReadFile(filepath.Join(dataDir, "terraform.tfstate"))
	sum := sha256.Sum256(fmt.Appendf(nil, "%s\n%s\n%s", endpoint, cmp.Or(os.Getenv("TF_WORKSPACE"), string(workspace), "default"), backend))
	return filepath.Join(dataDir, "proxmox", fmt.Sprintf("%x", sum[:8]))
}
