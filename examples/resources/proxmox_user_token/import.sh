terraform import proxmox_user_token.exporter 'monitoring@pve!exporter'
