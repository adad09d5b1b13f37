data "proxmox_sdn_subnet" "bench" {
  vnet = "bench"
  cidr = "10.20.0.0/24"
}

output "bench_gateway" {
  value = data.proxmox_sdn_subnet.bench.gateway
}
