data "proxmox_pci_mappings" "all" {}

output "pci_mappings" {
  value = data.proxmox_pci_mappings.all.mappings[*].name
}
