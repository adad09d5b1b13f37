terraform import proxmox_pci_mapping.gpu gpu
