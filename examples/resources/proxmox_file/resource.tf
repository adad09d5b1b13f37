# A cloud image, for a disk's import_from. A compressed one is unpacked.
resource "proxmox_file" "debian" {
  node    = "pve"
  storage = "local"
  url     = "https://cloud.debian.org/images/cloud/trixie/latest/debian-13-genericcloud-amd64.qcow2"
}

# A local ISO image, uploaded again whenever its bytes change.
resource "proxmox_file" "installer" {
  node    = "pve"
  storage = "local"
  source  = "${path.module}/installer.iso"
}

# A container template from an OCI registry.
resource "proxmox_file" "alpine" {
  node    = "pve"
  storage = "local"
  url     = "oci://docker.io/library/alpine:3.22"
}

# A container template from Proxmox's own list, by the name that `pveam available` shows.
resource "proxmox_file" "debian_template" {
  node    = "pve"
  storage = "local"
  url     = "appliance://debian-13-standard_13.1-2_amd64.tar.zst"
}

# An appliance. Its first disk is proxmox_file.appliance.disks[0].
resource "proxmox_file" "appliance" {
  node    = "pve"
  storage = "local"
  source  = "${path.module}/appliance.ova"
}

# A snippet. Only this needs the provider's ssh block.
resource "proxmox_file" "vendor_data" {
  node    = "pve"
  storage = "local"
  name    = "vendor.yaml"
  content = <<-EOT
    #cloud-config
    packages: [qemu-guest-agent]
  EOT
}
