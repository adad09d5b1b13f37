variable "cloudflare_token" {
  type      = string
  ephemeral = true
}

resource "proxmox_acme_plugin" "cloudflare" {
  name = "cloudflare"
  api  = "cf"

  data_wo         = { CF_Token = var.cloudflare_token }
  data_wo_version = 1
}
