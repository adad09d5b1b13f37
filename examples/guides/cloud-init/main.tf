resource "proxmox_vm" "app" {
  name  = "app"
  node  = "pve"
  disks = { scsi0 = { storage = "local-lvm", size = "20G", import_from = var.image } }
  nics  = { net0 = { bridge = "vmbr0" } }

  cloud_init {
    user        = "ops"
    ssh_keys    = var.ssh_keys
    dns_servers = ["192.0.2.53"]
    ip_configs  = { net0 = { ipv4 = "192.0.2.10/24", gateway4 = "192.0.2.1" } }

    # yamlencode keeps a value with quotes or line breaks from changing the document.
    user_data = "#cloud-config\n${yamlencode({
      packages    = ["nginx"]
      write_files = [{ path = "/etc/motd", content = var.greeting }]
    })}"
  }
}

variable "image" { type = string }
variable "ssh_keys" { type = list(string) }
variable "greeting" { default = "Managed by Terraform: edits here are lost.\n" }
