terraform import proxmox_ovs_port.backup pve3/backup
