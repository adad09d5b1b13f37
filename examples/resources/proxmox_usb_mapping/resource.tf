resource "proxmox_usb_mapping" "zigbee" {
  name = "zigbee"

  device {
    node = "pve"
    id   = "10c4:ea60"
  }
}
