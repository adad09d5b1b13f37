terraform {
  required_providers {
    proxmox = { source = "terraform.local/pve/proxmox" }
  }
}

# The token comes from PROXMOX_VE_API_TOKEN.
provider "proxmox" {
  endpoint       = "https://pve1.example.com:8006"
  ca_certificate = "pve-root-ca.pem" # a copy of /etc/pve/pve-root-ca.pem

  fallback_endpoints = ["https://pve2.example.com:8006"]
}
