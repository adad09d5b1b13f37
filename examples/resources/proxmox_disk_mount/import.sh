terraform import proxmox_disk_mount.archive pve/archive
