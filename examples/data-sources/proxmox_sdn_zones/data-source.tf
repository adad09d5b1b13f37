data "proxmox_sdn_zones" "all" {}

output "evpn_zones" {
  value = [for zone in data.proxmox_sdn_zones.all.zones : zone.name if zone.evpn != null]
}
