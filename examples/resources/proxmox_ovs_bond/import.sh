terraform import proxmox_ovs_bond.trunk pve3/bond1
