resource "proxmox_role" "power" {
  name       = "PowerButton"
  privileges = ["VM.Audit", "VM.Console", "VM.PowerMgmt"]
}
