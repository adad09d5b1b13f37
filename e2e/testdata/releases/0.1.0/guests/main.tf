resource "proxmox_file" "image" {
  node    = local.node
  storage = local.file_storage
  url     = "http://127.0.0.1:8080/debian-13.qcow2"
}

resource "proxmox_vm" "template" {
  vm_id    = 200
  name     = "base"
  node     = local.node
  template = true
  agent    = true
  bios     = "ovmf"
  disks    = { scsi0 = { storage = local.storage, size = "4G", import_from = proxmox_file.image.id } }
  nics     = { net0 = { bridge = local.bridge } }

  efi_disk {}
}

resource "proxmox_volume" "data" {
  node    = local.node
  storage = local.storage
  name    = "data"
  size    = "1G"
}

resource "proxmox_vm" "clone" {
  vm_id = 201
  name  = "clone"
  node  = local.node
  cores = 2
  tags  = ["web", "prod"]
  disks = { scsi0 = { size = "8G" }, scsi1 = { volume = proxmox_volume.data.id } }

  clone {
    vm_id = proxmox_vm.template.vm_id
  }

  cloud_init {
    user       = "ops"
    password   = "not-a-real-secret"
    ssh_keys   = ["ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIN6Vqp2eay5iUX6/7/qQl5M1qDrnrzBrkL63pPTuOkG2 ops1@example.com"]
    ip_configs = { net0 = { ipv4 = "192.0.2.21/24", gateway4 = "192.0.2.1" } }
  }
}

resource "proxmox_vm" "inline" {
  vm_id = 202
  name  = "inline"
  node  = local.node
  disks = { scsi0 = { storage = local.storage, import_from = local.image } }
  nics  = { net0 = { bridge = local.bridge } }

  cloud_init {
    user_data = "#cloud-config\npackages: [nginx]\n"
  }
}

resource "proxmox_container" "dns" {
  vm_id       = 203
  name        = "dns"
  node        = local.node
  os_template = "local:vztmpl/tiny-ct.tar.gz"
  mounts      = { mp0 = { storage = local.storage, size = "1G", path = "/srv" } }
  nics        = { net0 = { bridge = local.bridge, ipv4 = "192.0.2.23/24" } }

  root_disk {
    storage = local.storage
    size    = "2G"
  }
}

resource "proxmox_snapshot" "clean" {
  vm_id       = proxmox_container.dns.vm_id
  name        = "clean"
  description = "As installed"
}
