data "proxmox_file" "installer" {
  node    = "pve"
  storage = "local"
  name    = "windows-11.iso"
}

# For a VM's cdroms.
output "installer" {
  value = data.proxmox_file.installer.id
}
