terraform import proxmox_bridge.guests pve/vmbr2
