data "proxmox_vms" "web" {
  tags = ["prod", "web"]
}

output "nodes_by_id" {
  value = { for vm in data.proxmox_vms.web.vms : vm.vm_id => vm.node }
}
