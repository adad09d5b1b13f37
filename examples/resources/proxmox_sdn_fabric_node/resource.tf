resource "proxmox_sdn_fabric" "mesh" {
  name        = "mesh"
  ipv4_prefix = "10.61.0.0/24"

  openfabric {}
}

resource "proxmox_sdn_fabric_node" "mesh_pve2" {
  fabric = proxmox_sdn_fabric.mesh.name
  node   = "pve2"
  ipv4   = "10.61.0.2"

  openfabric {
    interface {
      name = "eno2"
    }
  }
}

# A WireGuard tunnel between each two nodes.
resource "proxmox_sdn_fabric" "vpn" {
  name = "vpn"

  wireguard {}
}

locals {
  vpn_hosts = { pve = 10, pve2 = 11, pve3 = 12 }
}

resource "proxmox_sdn_fabric_node" "vpn" {
  for_each = local.vpn_hosts
  fabric   = proxmox_sdn_fabric.vpn.name
  node     = each.key

  wireguard {
    endpoint = "192.0.2.${each.value}"

    interface {
      name        = "wg0"
      listen_port = 51820
      ipv4        = "10.62.0.${each.value}/24"
    }

    dynamic "peer" {
      for_each = setsubtract(keys(local.vpn_hosts), [each.key])

      content {
        interface      = "wg0"
        node           = peer.value
        node_interface = "wg0"
      }
    }
  }
}
