terraform import proxmox_volume.pgdata pve/local-lvm:vm-999999999-pgdata
