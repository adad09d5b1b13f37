terraform import proxmox_sdn_subnet.bench bench/10.20.0.0/24
