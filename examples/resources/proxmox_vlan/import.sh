terraform import proxmox_vlan.storage pve/eno1.30
