data "proxmox_user" "ada" {
  user_id = "ada@pve"
}

output "email_of_ada" {
  value = data.proxmox_user.ada.email
}
