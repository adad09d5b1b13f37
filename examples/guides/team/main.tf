variable "team" {
  description = "At most eight letters and digits, because it also names the vnet."
  type        = string
  default     = "shop"
}

locals {
  host    = "pve"
  network = "10.120.0.0/24"
}

# Who may do what: a pool, and a token that reaches nothing else.

resource "proxmox_pool" "team" {
  name = var.team
}

resource "proxmox_user" "team" {
  user_id = "${var.team}@pve"
}

resource "proxmox_user_token" "team" {
  user_id              = proxmox_user.team.user_id
  name                 = "terraform"
  privilege_separation = false
}

resource "proxmox_acl" "team" {
  for_each = {
    guests  = { path = "/pool/${proxmox_pool.team.name}", role = "PVEVMAdmin" }
    disks   = { path = "/storage/local-lvm", role = "PVEDatastoreUser" }
    network = { path = "/sdn/zones/${proxmox_sdn_zone.teams.name}/${proxmox_sdn_vnet.team.name}", role = "PVESDNUser" }
  }

  path    = each.value.path
  role    = each.value.role
  user_id = proxmox_user.team.user_id
}

# The team's own network: VLAN 120.

resource "proxmox_sdn_zone" "teams" {
  name = "teams"

  vlan {
    bridge = "vmbr0"
  }
}

resource "proxmox_sdn_vnet" "team" {
  name = var.team
  zone = proxmox_sdn_zone.teams.name
  tag  = 120
}

resource "proxmox_sdn_subnet" "team" {
  vnet    = proxmox_sdn_vnet.team.name
  cidr    = local.network
  gateway = cidrhost(local.network, 1)
}

# Two web servers and a cache.

resource "proxmox_vm" "web" {
  count = 2

  name   = "${var.team}-web-${count.index + 1}"
  node   = local.host
  pool   = proxmox_pool.team.name
  memory = 2048
  disks  = { scsi0 = { storage = "local-lvm", size = "8G", import_from = "local:import/tiny-linux.qcow2" } }
  nics   = { net0 = { bridge = proxmox_sdn_subnet.team.vnet, firewall = true } }

  cloud_init {
    user       = "ops"
    ip_configs = { net0 = { ipv4 = "${cidrhost(local.network, 11 + count.index)}/24", gateway4 = proxmox_sdn_subnet.team.gateway } }
  }
}

resource "proxmox_container" "cache" {
  name        = "${var.team}-cache"
  node        = local.host
  pool        = proxmox_pool.team.name
  os_template = "local:vztmpl/tiny-ct.tar.gz"
  nics = {
    net0 = { name = "eth0", bridge = proxmox_sdn_subnet.team.vnet, ipv4 = "${cidrhost(local.network, 21)}/24", gateway4 = proxmox_sdn_subnet.team.gateway }
  }

  root_disk {
    storage = "local-lvm"
    size    = "4G"
  }
}

# The web servers take HTTP from anywhere, and SSH from the team's network.

resource "proxmox_firewall_group" "web" {
  name = "${var.team}-web"

  rule {
    direction = "in"
    action    = "ACCEPT"
    macro     = "Web"
  }

  rule {
    direction = "in"
    action    = "ACCEPT"
    macro     = "SSH"
    source    = local.network
  }
}

resource "proxmox_firewall_rules" "web" {
  count = length(proxmox_vm.web)
  vm_id = proxmox_vm.web[count.index].vm_id

  rule {
    group = proxmox_firewall_group.web.name
  }
}

resource "proxmox_firewall_options" "web" {
  count   = length(proxmox_vm.web)
  vm_id   = proxmox_firewall_rules.web[count.index].vm_id
  enabled = true
}

# Whatever is in the pool is backed up.

resource "proxmox_backup_job" "team" {
  name       = "${var.team}-nightly"
  pool       = proxmox_pool.team.name
  schedule   = "02:30"
  storage    = "local"
  compress   = "zstd"
  keep_daily = 7
}

output "api_token" {
  value     = proxmox_user_token.team.value
  sensitive = true
}
