data "proxmox_role" "vm_user" {
  name = "PVEVMUser"
}

output "privileges_of_vm_users" {
  value = data.proxmox_role.vm_user.privileges
}
