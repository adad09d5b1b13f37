resource "proxmox_node_options" "pve" {
  node        = "pve"
  description = "Rack 4, second from the top"

  # The NAS takes longer to boot than the node.
  start_on_boot_delay = 90
  wake_on_lan_mac     = "BC:24:11:00:00:10"
}
