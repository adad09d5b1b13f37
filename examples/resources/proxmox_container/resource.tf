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

# Raw lines. Writing them takes the provider's ssh block.
resource "proxmox_container" "media" {
  name        = "media"
  node        = "pve"
  os_template = "local:vztmpl/debian-13-standard_13.1-2_amd64.tar.zst"

  # User 1000 is the node's user 1000. The node's /etc/subuid needs the line root:1000:1.
  id_map = [
    "u 0 100000 1000",
    "u 1000 1000 1",
    "u 1001 101001 64535",
    "g 0 100000 65536",
  ]

  lxc_config = [
    "lxc.cgroup2.devices.allow: c 10:200 rwm",
    "lxc.mount.entry: /dev/net/tun dev/net/tun none bind,create=file",
  ]
}
