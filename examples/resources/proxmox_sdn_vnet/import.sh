terraform import proxmox_sdn_vnet.office office
