resource "proxmox_group" "operators" {
  name = "operators"
}

# With a count on each resource instead, the CLI would order every entry's destruction before every guest's.
module "guest" {
  source      = "./guest"
  count       = var.size
  vm_id       = 1000 + count.index
  node        = element(["pve", "pve2", "pve3"], count.index)
  group       = proxmox_group.operators.name
  description = var.description
}
