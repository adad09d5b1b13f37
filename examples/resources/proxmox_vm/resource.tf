resource "proxmox_file" "debian" {
  node    = "pve"
  storage = "local"
  url     = "https://cloud.debian.org/images/cloud/trixie/latest/debian-13-genericcloud-amd64.qcow2"
}

# A template from a cloud image.
resource "proxmox_vm" "base" {
  name     = "debian-13"
  node     = "pve"
  template = true

  disks        = { scsi0 = { storage = "local-lvm", size = "8G", import_from = proxmox_file.debian.id, discard = true } }
  nics         = { net0 = { bridge = "vmbr0" } }
  serial_ports = { serial0 = {} }
}

# A clone. What it does not write, it has from the template.
resource "proxmox_vm" "web" {
  name   = "web"
  node   = "pve"
  cores  = 2
  memory = 4096
  tags   = ["prod", "web"]

  clone {
    vm_id = proxmox_vm.base.vm_id
  }

  disks = {
    scsi0 = { size = "50G" } # inherited, and grown
    scsi1 = { storage = "local-lvm", size = "200G" }
  }

  cloud_init {
    user       = "ops"
    ssh_keys   = [var.ssh_key]
    ip_configs = { net0 = { ipv4 = "192.0.2.10/24", gateway4 = "192.0.2.1" } }
  }
}

# A VM to install from an ISO image, with the firmware that Windows 11 asks for.
resource "proxmox_vm" "desktop" {
  name     = "desktop"
  node     = "pve"
  os_type  = "win11"
  machine  = "q35"
  bios     = "ovmf"
  cpu_type = "host"
  cores    = 2
  memory   = 8192

  disks  = { sata0 = { storage = "local-lvm", size = "80G" } }
  cdroms = { ide2 = { file = "local:iso/windows-11.iso" } }
  nics   = { net0 = { bridge = "vmbr0", model = "e1000e" } }

  efi_disk {
    type              = "4m"
    pre_enrolled_keys = true
  }

  tpm {
    version = "v2.0"
  }
}

variable "ssh_key" {
  type = string
}

output "address" {
  value = proxmox_vm.web.ipv4_address
}
