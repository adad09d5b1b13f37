resource "proxmox_ceph_pool" "vms" {
  name              = "vms"
  pg_autoscale_mode = "on"
  target_size_ratio = 0.8
}

# Erasure coding: each object takes one and a half times its size.
resource "proxmox_ceph_pool" "cold" {
  name          = "cold"
  data_chunks   = 4
  coding_chunks = 2
}

resource "proxmox_storage" "on_ceph" {
  for_each = { vms = proxmox_ceph_pool.vms, cold = proxmox_ceph_pool.cold }

  name    = "ceph-${each.key}"
  content = ["images", "rootdir"]

  rbd {
    pool      = each.value.pool
    data_pool = each.value.data_pool
  }
}
