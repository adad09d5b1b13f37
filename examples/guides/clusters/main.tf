resource "proxmox_vm" "mail" {
  name  = "mail"
  nodes = ["pve", "pve2"] # HA may move it between these

  clone {
    name    = "debian-13"
    storage = "shared"
  }
}

resource "proxmox_ha_resource" "mail" {
  vm_id = proxmox_vm.mail.vm_id
}

resource "proxmox_ha_rule" "mail" {
  name   = "mail"
  vm_ids = [proxmox_ha_resource.mail.vm_id]

  node_affinity {
    nodes  = { pve = 1, pve2 = 1 }
    strict = true
  }
}
