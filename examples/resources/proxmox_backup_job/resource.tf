resource "proxmox_backup_job" "nightly" {
  name     = "nightly"
  schedule = "02:30"
  storage  = "local"
  all      = true
  exclude  = [101]

  compress       = "zstd"
  notes_template = "{{guestname}}"
  keep_daily     = 7
  keep_weekly    = 4
}
