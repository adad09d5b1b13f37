resource "proxmox_pool" "teams" {
  name = "teams"
}

resource "proxmox_pool" "web" {
  name     = "${proxmox_pool.teams.name}/web"
  comment  = "The web team"
  storages = ["local-lvm"]
}
