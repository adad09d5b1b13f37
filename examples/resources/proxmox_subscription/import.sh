terraform import proxmox_subscription.pve2 pve2
