ephemeral "proxmox_user_token" "reader" {
  user_id  = "terraform@pve"
  lifetime = "30m"
  roles    = { "/" = "PVEAuditor" }
}

provider "proxmox" {
  alias     = "reader"
  api_token = ephemeral.proxmox_user_token.reader.value
}

data "proxmox_users" "as_reader" {
  provider = proxmox.reader
}
