resource "proxmox_user" "ada" {
  user_id = "ada@pve"
  email   = "ada@example.com"
  expires = "2040-01-01"

  password_wo         = var.first_password
  password_wo_version = 1
}

variable "first_password" {
  type      = string
  ephemeral = true
}
