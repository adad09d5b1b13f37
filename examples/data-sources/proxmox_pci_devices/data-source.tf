data "proxmox_pci_devices" "all" {
  node = "pve"
}

output "network_cards" {
  value = [for device in data.proxmox_pci_devices.all.devices : device.path if startswith(device.class, "0x02")]
}
