terraform import proxmox_node_options.pve pve
