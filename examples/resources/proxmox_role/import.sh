terraform import proxmox_role.power PowerButton
