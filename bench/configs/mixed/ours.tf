locals {
  nodes = ["pve", "pve2", "pve3"]
  ids   = concat(proxmox_vm.vm[*].vm_id, proxmox_container.container[*].vm_id)
}

resource "proxmox_vm" "vm" {
  count       = ceil(var.size / 2)
  vm_id       = 1000 + 2 * count.index
  name        = "vm${count.index}"
  node        = element(local.nodes, count.index)
  description = var.description
  memory      = 512
  agent       = var.agent
  running     = var.running

  clone { vm_id = 900 }

  disks = { scsi0 = { storage = "shared", size = "4G" } }
  nics  = { net0 = { bridge = "vmbr0", firewall = true } }

  cloud_init {
    user       = "ops"
    ip_configs = { net0 = { ipv4 = "dhcp" } }
  }
}

resource "proxmox_container" "container" {
  count       = floor(var.size / 2)
  vm_id       = 1001 + 2 * count.index
  name        = "container${count.index}"
  node        = element(local.nodes, count.index)
  description = var.description
  os_template = "local:vztmpl/tiny-ct.tar.gz"
  running     = var.running

  root_disk {
    storage = "shared"
    size    = "1G"
  }

  nics = { net0 = { bridge = "vmbr0", ipv4 = "dhcp", firewall = true } }
}

resource "proxmox_firewall_options" "guest" {
  count   = var.size
  vm_id   = local.ids[count.index]
  enabled = true
  dhcp    = var.description == "before"
}

resource "proxmox_firewall_rules" "guest" {
  count = var.size
  vm_id = local.ids[count.index]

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

resource "proxmox_group" "operators" {
  name = "operators"
}

resource "proxmox_acl" "guest" {
  count     = var.size
  path      = "/vms/${local.ids[count.index]}"
  group     = proxmox_group.operators.name
  role      = "PVEVMUser"
  propagate = var.description == "before"
}

resource "proxmox_ha_resource" "guest" {
  count   = var.size
  vm_id   = local.ids[count.index]
  comment = var.description
}
