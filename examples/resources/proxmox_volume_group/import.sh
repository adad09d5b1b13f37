terraform import proxmox_volume_group.thick pve/thick
