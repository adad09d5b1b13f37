resource "proxmox_file" "nginx" {
  node    = "pve"
  storage = "local"
  url     = "oci://docker.io/library/nginx:1.29"
}

resource "proxmox_container" "proxy" {
  name        = "proxy"
  node        = "pve"
  os_template = proxmox_file.nginx.id
  replace_on  = ["source"] # a new image makes a new container

  root_disk {
    storage = "local-lvm"
    size    = "2G"
  }

  nics = { net0 = { bridge = "vmbr0", ipv4 = "192.0.2.80/24", gateway4 = "192.0.2.1" } }
}
