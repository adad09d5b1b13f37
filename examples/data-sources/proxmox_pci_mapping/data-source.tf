data "proxmox_pci_mapping" "gpu" {
  name = "gpu"
}

output "nodes_with_a_gpu" {
  value = distinct(data.proxmox_pci_mapping.gpu.device[*].node)
}
