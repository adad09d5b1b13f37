data "proxmox_container" "dns" {
  name = "dns"
}

output "dns_address" {
  value = data.proxmox_container.dns.ipv4_address
}
