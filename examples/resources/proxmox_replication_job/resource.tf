resource "proxmox_replication_job" "database" {
  vm_id    = 100
  target   = "pve2"
  schedule = "*/5"
  rate     = 50
}
