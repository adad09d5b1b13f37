terraform {
  required_providers {
    proxmox = { source = "terraform.local/pve/proxmox" }
  }
}

variable "vm_id" { type = number }
variable "node" { type = string }
variable "group" { type = string }
variable "description" { type = string }

locals {
  vm_id = one(concat(proxmox_vm.vm[*].vm_id, proxmox_container.container[*].vm_id))
}

resource "proxmox_vm" "vm" {
  count       = var.vm_id % 2 == 0 ? 1 : 0
  vm_id       = var.vm_id
  name        = "vm${var.vm_id}"
  node        = var.node
  description = var.description
  memory      = 512
  running     = false

  clone { vm_id = 900 }

  disks = { scsi0 = { storage = "shared", size = "4G" } }
  nics  = { net0 = { bridge = "vmbr0", firewall = true } }

  cloud_init {
    user       = "ops"
    ip_configs = { net0 = { ipv4 = "dhcp" } }
  }
}

resource "proxmox_container" "container" {
  count       = var.vm_id % 2 == 1 ? 1 : 0
  vm_id       = var.vm_id
  name        = "container${var.vm_id}"
  node        = var.node
  description = var.description
  os_template = "local:vztmpl/tiny-ct.tar.gz"
  running     = false

  root_disk {
    storage = "shared"
    size    = "1G"
  }

  nics = { net0 = { bridge = "vmbr0", ipv4 = "dhcp", firewall = true } }
}

resource "proxmox_firewall_options" "guest" {
  vm_id   = local.vm_id
  enabled = true
  dhcp    = var.description == "before"
}

resource "proxmox_firewall_rules" "guest" {
  vm_id = local.vm_id

  rule {
    direction = "in"
    action    = "ACCEPT"
    macro     = "SSH"
    comment   = var.description
  }

  rule {
    direction = "in"
    action    = "ACCEPT"
    macro     = "HTTPS"
  }
}

resource "proxmox_acl" "guest" {
  path      = "/vms/${local.vm_id}"
  group     = var.group
  role      = "PVEVMUser"
  propagate = var.description == "before"
}

resource "proxmox_ha_resource" "guest" {
  vm_id   = local.vm_id
  comment = var.description
}
