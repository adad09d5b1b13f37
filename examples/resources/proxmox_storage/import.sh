terraform import proxmox_storage.nas nas
