terraform import proxmox_zfs_pool.fast pve/fast
