data "proxmox_pci_devices" "with_gpus" {
  node = "pve"
}

resource "proxmox_pci_mapping" "gpu" {
  name = "gpu"

  dynamic "device" {
    for_each = [for d in data.proxmox_pci_devices.with_gpus.devices : d if d.id == "10de:1eb8"]
    content {
      node         = "pve"
      path         = device.value.path
      id           = device.value.id
      subsystem_id = device.value.subsystem_id
      iommu_group  = device.value.iommu_group
    }
  }
}
