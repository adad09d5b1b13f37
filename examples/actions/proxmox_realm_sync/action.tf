resource "proxmox_realm" "staff" {
  name = "staff"

  ldap {
    server         = "ldap.example.com"
    mode           = "ldaps"
    base_dn        = "dc=example,dc=com"
    user_attribute = "uid"
  }
}

# By hand: terraform apply -invoke=action.proxmox_realm_sync.staff
action "proxmox_realm_sync" "staff" {
  config {
    realm = proxmox_realm.staff.name
  }
}

# The group exists only after a sync. The trigger is here because Terraform does not wait for a realm's after_create.
resource "proxmox_acl" "staff_admins" {
  path  = "/"
  group = "admins-${proxmox_realm.staff.name}"
  role  = "Administrator"

  lifecycle {
    action_trigger {
      events  = [before_create]
      actions = [action.proxmox_realm_sync.staff]
    }
  }
}
