variable "netbox_token" {
  type      = string
  ephemeral = true
}

resource "proxmox_sdn_ipam" "netbox" {
  name             = "netbox"
  url              = "https://netbox.example.com/api"
  token_wo         = var.netbox_token
  token_wo_version = 1

  netbox {}
}
