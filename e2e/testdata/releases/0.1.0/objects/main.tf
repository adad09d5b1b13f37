resource "proxmox_user" "ada" {
  user_id = "ada@pve"
  email   = "ada@example.com"
  expires = "2040-01-01"

  password_wo         = var.first_password
  password_wo_version = 1
}

variable "first_password" {
  type      = string
  ephemeral = true
}

resource "proxmox_group" "operators" {
  name    = "operators"
  comment = "On call"
}

resource "proxmox_user" "on_call" {
  user_id = "on-call@pve"
  groups  = [proxmox_group.operators.name]
}

resource "proxmox_role" "power" {
  name       = "PowerButton"
  privileges = ["VM.Audit", "VM.Console", "VM.PowerMgmt"]
}

resource "proxmox_group" "auditors" {
  name = "auditors"
}

resource "proxmox_acl" "auditors" {
  path  = "/vms"
  group = proxmox_group.auditors.name
  role  = "PVEAuditor"
}

resource "proxmox_user" "monitoring" {
  user_id = "monitoring@pve"
}

resource "proxmox_user_token" "exporter" {
  user_id              = proxmox_user.monitoring.user_id
  name                 = "exporter"
  privilege_separation = false
}

output "exporter_token" {
  value     = proxmox_user_token.exporter.value
  sensitive = true
}

resource "proxmox_pool" "teams" {
  name = "teams"
}

resource "proxmox_pool" "web" {
  name     = "${proxmox_pool.teams.name}/web"
  comment  = "The web team"
  storages = ["local-lvm"]
}

resource "proxmox_storage" "nas" {
  name    = "nas"
  content = ["backup", "iso"]

  nfs {
    server        = "192.0.2.20"
    export        = "/srv/pve"
    mount_options = ["vers=4.2"]
    keep_daily    = 7
  }
}

resource "proxmox_storage" "vault" {
  name = "vault"

  pbs {
    server    = "pbs.example.com"
    datastore = "main"
    username  = "backup@pbs!pve"

    password_wo         = var.backup_secret
    password_wo_version = 1
  }
}

variable "backup_secret" {
  type      = string
  ephemeral = true
}

resource "proxmox_backup_job" "nightly" {
  name     = "nightly"
  schedule = "02:30"
  storage  = "local"
  all      = true
  exclude  = [101]

  compress       = "zstd"
  notes_template = "{{guestname}}"
  keep_daily     = 7
  keep_weekly    = 4
}

resource "proxmox_replication_job" "database" {
  vm_id    = 100
  target   = "pve2"
  schedule = "*/5"
  rate     = 50
}

data "proxmox_pci_devices" "with_gpus" {
  node = "pve"
}

resource "proxmox_pci_mapping" "gpu" {
  name = "gpu"

  dynamic "device" {
    for_each = [for d in data.proxmox_pci_devices.with_gpus.devices : d if d.id == "10de:1eb8"]
    content {
      node         = "pve"
      path         = device.value.path
      id           = device.value.id
      subsystem_id = device.value.subsystem_id
      iommu_group  = device.value.iommu_group
    }
  }
}

resource "proxmox_usb_mapping" "zigbee" {
  name = "zigbee"

  device {
    node = "pve"
    id   = "10c4:ea60"
  }
}

resource "proxmox_directory_mapping" "media" {
  name = "media"

  directory {
    node = "pve"
    path = "/srv/media"
  }

  directory {
    node = "pve2"
    path = "/mnt/media"
  }
}

resource "proxmox_ha_resource" "database" {
  vm_id       = 100
  max_restart = 2
}

resource "proxmox_ha_resource" "dns" {
  for_each = toset(["101", "102"])
  vm_id    = each.key
}

resource "proxmox_ha_rule" "dns_apart" {
  name   = "dns-apart"
  vm_ids = [for guest in proxmox_ha_resource.dns : guest.vm_id]

  resource_affinity {
    affinity = "negative"
  }
}

resource "proxmox_ha_resource" "mail" {
  vm_id = 103
}

resource "proxmox_ha_rule" "mail_home" {
  name   = "mail-home"
  vm_ids = [proxmox_ha_resource.mail.vm_id]

  node_affinity {
    nodes = { pve = 2, pve2 = 1 }
  }
}

resource "proxmox_bridge" "guests" {
  node       = "pve"
  name       = "vmbr2"
  ports      = ["eno2"]
  vlan_aware = true
  comment    = "Guests"
}

resource "proxmox_vlan" "storage" {
  node = "pve"
  name = "eno1.30"
  ipv4 = "10.30.0.10/24"
}

resource "proxmox_bond" "uplink" {
  node        = "pve"
  name        = "bond0"
  ports       = ["eno3", "eno4"]
  mode        = "802.3ad"
  hash_policy = "layer3+4"
}

resource "proxmox_sdn_zone" "tunnels" {
  name = "tunnels"
  mtu  = 1450

  vxlan {
    peers = ["192.0.2.10", "192.0.2.11"]
  }
}

resource "proxmox_sdn_zone" "campus" {
  name = "campus"

  vlan {
    bridge = "vmbr0"
  }
}

resource "proxmox_sdn_vnet" "office" {
  name = "office"
  zone = proxmox_sdn_zone.campus.name
  tag  = 120
}

resource "proxmox_sdn_zone" "lab" {
  name = "lab"
  ipam = "pve"

  simple {
    dhcp = "dnsmasq"
  }
}

resource "proxmox_sdn_vnet" "bench" {
  name = "bench"
  zone = proxmox_sdn_zone.lab.name
}

resource "proxmox_sdn_subnet" "bench" {
  vnet    = proxmox_sdn_vnet.bench.name
  cidr    = "10.20.0.0/24"
  gateway = "10.20.0.1"
  snat    = true

  dhcp_range {
    start = "10.20.0.100"
    end   = "10.20.0.199"
  }
}

resource "proxmox_sdn_controller" "evpn" {
  name = "evpn"

  evpn {
    asn   = 65000
    peers = ["192.0.2.10", "192.0.2.11"]
  }
}

resource "proxmox_firewall_options" "cluster" {
  log_rate = "5/second"
}

resource "proxmox_firewall_options" "database" {
  vm_id   = 100
  enabled = true
  dhcp    = true
}

resource "proxmox_firewall_rules" "database" {
  vm_id = 100

  rule {
    direction = "in"
    action    = "ACCEPT"
    macro     = "SSH"
    source    = "10.0.0.0/8"
  }

  rule {
    direction        = "in"
    action           = "ACCEPT"
    protocol         = "tcp"
    destination_port = "5432"
    comment          = "PostgreSQL"
  }
}

resource "proxmox_firewall_group" "web" {
  name = "web"

  rule {
    direction = "in"
    action    = "ACCEPT"
    macro     = "Web"
  }
}

resource "proxmox_firewall_rules" "web" {
  vm_id = 101

  rule {
    group = proxmox_firewall_group.web.name
  }
}

resource "proxmox_firewall_ipset" "offices" {
  name = "offices"

  entry {
    cidr    = "198.51.100.0/24"
    comment = "Head office"
  }

  entry {
    cidr     = "198.51.100.200"
    no_match = true
  }
}

resource "proxmox_firewall_alias" "gateway" {
  name = "gateway"
  cidr = "192.0.2.1"
}
