terraform import proxmox_cpu_model.fleet custom-fleet
