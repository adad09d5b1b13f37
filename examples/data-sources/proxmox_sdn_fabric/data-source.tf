data "proxmox_sdn_fabric" "underlay" {
  name = "underlay"
}

output "underlay_area" {
  value = data.proxmox_sdn_fabric.underlay.ospf.area
}
