resource "proxmox_notification_target" "on_call" {
  name = "on-call"

  sendmail {
    to = ["on-call@example.com"]
  }

  lifecycle {
    action_trigger {
      events  = [after_create, after_update]
      actions = [action.proxmox_notification_test.on_call]
    }
  }
}

# By hand: terraform apply -invoke=action.proxmox_notification_test.on_call
action "proxmox_notification_test" "on_call" {
  config {
    target = "on-call"
  }
}
