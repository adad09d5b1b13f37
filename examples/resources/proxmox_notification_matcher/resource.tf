resource "proxmox_notification_matcher" "failed_jobs" {
  name       = "failed-jobs"
  targets    = [proxmox_notification_target.chat.name]
  severities = ["error"]

  field {
    name   = "type"
    values = ["vzdump", "replication"]
  }
}

# The built-in matcher sends everything to root's address. Destroying this resource makes it do so again.
resource "proxmox_notification_matcher" "default" {
  name    = "default-matcher"
  targets = [proxmox_notification_target.ops_mail.name]
}
