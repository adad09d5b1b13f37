terraform import proxmox_node_time.pve pve
