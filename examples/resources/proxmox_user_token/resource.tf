resource "proxmox_user" "monitoring" {
  user_id = "monitoring@pve"
}

resource "proxmox_user_token" "exporter" {
  user_id              = proxmox_user.monitoring.user_id
  name                 = "exporter"
  privilege_separation = false
}

output "exporter_token" {
  value     = proxmox_user_token.exporter.value
  sensitive = true
}
