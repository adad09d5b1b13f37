# The provider must be logged in as root@pam with a password.
data "proxmox_acme_account" "letsencrypt" {
  name = "letsencrypt"
}

output "caa_record" {
  value = "letsencrypt.org; accounturi=${data.proxmox_acme_account.letsencrypt.url}"
}
