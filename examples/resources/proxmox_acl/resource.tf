resource "proxmox_group" "auditors" {
  name = "auditors"
}

resource "proxmox_acl" "auditors" {
  path  = "/vms"
  group = proxmox_group.auditors.name
  role  = "PVEAuditor"
}
