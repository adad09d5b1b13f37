resource "proxmox_realm_sync_job" "corp_nightly" {
  name     = "corp-nightly"
  realm    = proxmox_realm.corp.name
  schedule = "04:00"

  # Without this line, users who have left the directory stay in Proxmox.
  remove_vanished = ["entry", "acl"]
}
