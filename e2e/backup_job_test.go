package e2e

import (
	"fmt"
	"testing"

	"terraform.local/pve/proxmox/e2e/harness"
)

// The job is never enabled, so on a real cluster it backs up nothing.
func TestAccABackupJobSettlesAndResets(t *testing.T) {
	e := harness.New(t)
	path := fmt.Sprintf("/cluster/backup/test-%d", e.ID)
	t.Cleanup(func() { _, _ = e.API.Try("DELETE", path) }) // It is gone unless the test failed.
	const options = `
	  comment          = "Nächtlich ✓"
	  compress         = "none"
	  keep_last        = 1
	  keep_daily       = 3
	  fleecing         = true
	  fleecing_storage = local.storage
	  max_workers      = 4
	  exclude_paths    = ["/a b,c", "*.tmp"]
	  notes_template   = "{{guestname}}"`
	e.Config(`resource "proxmox_backup_job" "nightly" {
	  name     = "test-${local.id}"
	  schedule = "02:30"
	  enabled  = false
	  storage  = local.file_storage
	  vm_ids   = [local.id + 1, local.id]` + options + "\n}").Converge().ExpectNoWarning()
	e.API.Get(path).Expect("prune-backups.keep-daily=3", "fleecing.enabled=1", "exclude-path.0=/a b,c", "enabled=0")

	e.Edit(options, "\nkeep_all = true").Converge().ExpectNoWarning().ExpectWrites(1)
	e.API.Get(path).Expect("prune-backups.keep-all=1", "prune-backups.keep-daily=", "fleecing=", "exclude-path=", "comment=")

	e.Destroy()
	if _, err := e.API.Try("GET", path); err == nil {
		t.Error("the job is still there")
	}
}
