resource "proxmox_group" "operators" {
  name    = "operators"
  comment = "On call"
}

resource "proxmox_user" "on_call" {
  user_id = "on-call@pve"
  groups  = [proxmox_group.operators.name]
}
