data "proxmox_usb_mappings" "all" {}

output "usb_mappings" {
  value = data.proxmox_usb_mappings.all.mappings[*].name
}
