terraform import proxmox_firewall_group.web web
