terraform import proxmox_pool.web teams/web
