resource "proxmox_apt_repository" "no_subscription" {
  node   = "pve"
  handle = "no-subscription"
}

resource "proxmox_apt_repository" "enterprise" {
  node    = "pve"
  handle  = "enterprise"
  enabled = false
}

# Any other entry that the node has is named by its URI and suite.
resource "proxmox_apt_repository" "security" {
  node   = "pve"
  source = "http://security.debian.org/debian-security trixie-security"
}
