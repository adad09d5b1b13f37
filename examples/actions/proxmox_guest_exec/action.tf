resource "proxmox_vm" "worker" {
  name  = "worker"
  node  = "pve"
  agent = true
  disks = { scsi0 = { storage = "local-lvm", import_from = "local:import/debian-13.qcow2" } }

  lifecycle {
    action_trigger {
      events  = [after_create]
      actions = [action.proxmox_guest_exec.join]
    }
  }
}

action "proxmox_guest_exec" "join" {
  config {
    vm_id   = proxmox_vm.worker.vm_id
    command = ["sh"]
    input   = "echo '${var.join_token}' > /etc/join-token"
  }
}

variable "join_token" {
  type      = string
  ephemeral = true
}
