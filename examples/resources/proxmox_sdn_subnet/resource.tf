resource "proxmox_sdn_zone" "lab" {
  name = "lab"
  ipam = "pve"

  simple {
    dhcp = "dnsmasq"
  }
}

resource "proxmox_sdn_vnet" "bench" {
  name = "bench"
  zone = proxmox_sdn_zone.lab.name
}

resource "proxmox_sdn_subnet" "bench" {
  vnet    = proxmox_sdn_vnet.bench.name
  cidr    = "10.20.0.0/24"
  gateway = "10.20.0.1"
  snat    = true

  dhcp_range {
    start = "10.20.0.100"
    end   = "10.20.0.199"
  }
}
