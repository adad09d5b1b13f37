terraform import proxmox_snapshot.before_upgrade 120/before-upgrade
