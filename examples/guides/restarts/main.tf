provider "proxmox" {
  max_restarts = 1
}

resource "proxmox_vm" "worker" {
  count    = 3
  name     = "worker-${count.index}"
  cores    = 2
  agent    = true
  wait_for = "agent" # the next one goes down only when this one answers again

  clone {
    name = "debian-13"
  }
}
