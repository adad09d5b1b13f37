# The id alone is enough. pve/130 and pve/lxc/130 work too.
terraform import proxmox_container.dns 130
