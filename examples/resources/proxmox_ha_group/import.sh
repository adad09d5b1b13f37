terraform import proxmox_ha_group.near near
