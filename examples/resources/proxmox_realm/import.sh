terraform import proxmox_realm.corp corp
