data "proxmox_storages" "for_disks" {
  node         = "pve"
  content_type = "images"
}

output "qcow2_storages" {
  value = [for storage in data.proxmox_storages.for_disks.storages : storage.name if contains(storage.formats, "qcow2")]
}
