# The provider must be logged in as root@pam with a password.
resource "proxmox_acme_account" "letsencrypt" {
  name         = "letsencrypt"
  directory    = "https://acme-v02.api.letsencrypt.org/directory"
  contacts     = ["ops@example.com"]
  accept_terms = true
}
