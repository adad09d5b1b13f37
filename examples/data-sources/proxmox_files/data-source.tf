data "proxmox_files" "debian" {
  node         = "pve"
  content_type = "vztmpl"
  name_regex   = "^debian-13-"
}

output "templates" {
  value = data.proxmox_files.debian.ids
}
