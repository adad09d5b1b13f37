resource "proxmox_subscription" "pve2" {
  node = "pve2"

  key_wo         = var.subscription_key
  key_wo_version = 1
}

variable "subscription_key" {
  type      = string
  ephemeral = true
  default   = "pve2c-0123456789" # Give your own in TF_VAR_subscription_key.
}
