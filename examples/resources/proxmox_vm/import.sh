# The id alone is enough. pve/120 and pve/qemu/120 work too.
terraform import proxmox_vm.web 120
