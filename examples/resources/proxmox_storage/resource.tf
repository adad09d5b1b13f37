resource "proxmox_storage" "nas" {
  name    = "nas"
  content = ["backup", "iso"]

  nfs {
    server        = "192.0.2.20"
    export        = "/srv/pve"
    mount_options = ["vers=4.2"]
    keep_daily    = 7
  }
}

resource "proxmox_storage" "vault" {
  name = "vault"

  pbs {
    server    = "pbs.example.com"
    datastore = "main"
    username  = "backup@pbs!pve"

    password_wo         = var.backup_secret
    password_wo_version = 1
  }
}

variable "backup_secret" {
  type      = string
  ephemeral = true
}
