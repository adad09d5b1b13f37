resource "proxmox_container" "dns" {
  name        = "dns"
  node        = "pve"
  os_template = "local:vztmpl/debian-13-standard_13.1-2_amd64.tar.zst"
  cores       = 1
  memory      = 1024
  ssh_keys    = [var.ssh_key]

  root_disk {
    storage = "local-lvm"
    size    = "8G"
  }

  mounts = { mp0 = { storage = "local-lvm", size = "20G", path = "/var/lib/bind", backup = true } }
  nics   = { net0 = { bridge = "vmbr0", ipv4 = "dhcp" } }

  features {
    nesting = true
  }
}

variable "ssh_key" {
  type = string
}

output "address" {
  value = proxmox_container.dns.ipv4_address
}
