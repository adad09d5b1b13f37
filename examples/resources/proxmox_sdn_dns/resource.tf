variable "powerdns_key" {
  type      = string
  ephemeral = true
}

resource "proxmox_sdn_dns" "powerdns" {
  name               = "powerdns"
  url                = "https://dns.example.com:8081/api/v1/servers/localhost"
  api_key_wo         = var.powerdns_key
  api_key_wo_version = 1
}

resource "proxmox_sdn_zone" "named" {
  name     = "named"
  ipam     = "pve"
  dns      = proxmox_sdn_dns.powerdns.name
  dns_zone = "lab.example.com"

  simple {}
}
