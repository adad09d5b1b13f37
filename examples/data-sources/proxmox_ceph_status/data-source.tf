data "proxmox_ceph_status" "now" {}

check "ceph_is_healthy" {
  assert {
    condition     = data.proxmox_ceph_status.now.health == "HEALTH_OK"
    error_message = "Ceph reports ${join(", ", data.proxmox_ceph_status.now.health_checks)}."
  }
}
