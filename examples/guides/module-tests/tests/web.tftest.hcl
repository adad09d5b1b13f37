variables {
  image = "local:import/tiny-linux.qcow2" # one of the simulator's files
}

run "create" {
  assert {
    condition     = output.address != null
    error_message = "The VM has no address."
  }
}

run "grow" {
  variables {
    disk_size = "20G"
  }

  assert {
    condition     = endswith(output.volume, "-disk-0")
    error_message = "Growing the disk changed its volume."
  }

  assert {
    condition     = length(proxmox_vm.web.planned_actions) == 0
    error_message = "Growing the disk interrupts the guest."
  }
}
