terraform import proxmox_ovs_bridge.switch pve2/vmbr3
