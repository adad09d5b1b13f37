data "proxmox_usb_mapping" "zigbee" {
  name = "zigbee"
}

output "zigbee_node" {
  value = one(data.proxmox_usb_mapping.zigbee.device).node
}
