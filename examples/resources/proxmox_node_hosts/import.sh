terraform import proxmox_node_hosts.pve pve
