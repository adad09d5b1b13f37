terraform import proxmox_bond.uplink pve/bond0
