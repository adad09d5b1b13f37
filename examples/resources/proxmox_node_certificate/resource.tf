resource "proxmox_node_certificate" "pve3" {
  node           = "pve3"
  certificate    = file("${path.module}/pve3-fullchain.pem")
  private_key_wo = file("${path.module}/pve3.key")
}
