terraform import proxmox_interface.storage pve2/eno4
