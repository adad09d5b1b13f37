resource "proxmox_cluster_options" "this" {
  keyboard           = "de"
  email_from         = "proxmox@example.com"
  ha_shutdown_policy = "migrate"
  migration_network  = "192.0.2.0/24"

  next_id_lower = 1000
  next_id_upper = 2000

  tag_shape  = "full"
  tag_colors = { production = "cc0000:ffffff", test = "88cc88" }

  http_proxy                     = "http://proxmox@proxy.example.com:3128"
  http_proxy_password_wo         = var.proxy_password
  http_proxy_password_wo_version = 1
}

variable "proxy_password" {
  type      = string
  ephemeral = true
}
