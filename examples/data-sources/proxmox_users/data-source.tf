data "proxmox_users" "all" {}

output "enabled_users" {
  value = [for user in data.proxmox_users.all.users : user.user_id if user.enabled]
}
