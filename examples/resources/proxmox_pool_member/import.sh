terraform import proxmox_pool_member.mail legacy,103
