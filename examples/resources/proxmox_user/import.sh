terraform import proxmox_user.ada ada@pve
