# A pool in a volume group of another name is NODE/GROUP/NAME.
terraform import proxmox_thin_pool.thin pve/thin
