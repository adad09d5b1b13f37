resource "proxmox_realm" "corp" {
  name    = "corp"
  comment = "Company directory"
  default = true

  ldap {
    server         = "ldap.example.com"
    mode           = "ldaps"
    base_dn        = "ou=people,dc=example,dc=com"
    user_attribute = "uid"
    group_dn       = "ou=groups,dc=example,dc=com"

    bind_dn                  = "cn=proxmox,dc=example,dc=com"
    bind_password_wo         = var.ldap_password
    bind_password_wo_version = 1

    sync_attributes = { email = "mail", firstname = "givenName", lastname = "sn" }
  }
}

resource "proxmox_realm" "sso" {
  name = "sso"

  openid {
    issuer_url     = "https://id.example.com/realms/lab"
    client_id      = "proxmox"
    username_claim = "username"
    create_users   = true

    client_key_wo         = var.openid_secret
    client_key_wo_version = 1
  }
}

# A built-in realm is only changed.
resource "proxmox_realm" "pam" {
  name    = "pam"
  comment = "Administrators of the nodes"

  pam {}
}

variable "ldap_password" {
  type      = string
  ephemeral = true
}

variable "openid_secret" {
  type      = string
  ephemeral = true
}
