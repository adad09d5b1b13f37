terraform import proxmox_node_dns.pve pve
