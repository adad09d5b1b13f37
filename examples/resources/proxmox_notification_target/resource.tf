resource "proxmox_notification_target" "ops_mail" {
  name = "ops-mail"

  smtp {
    server = "mail.example.com"
    mode   = "starttls"
    from   = "proxmox@example.com"
    to     = ["ops@example.com"]

    username            = "proxmox"
    password_wo         = var.smtp_password
    password_wo_version = 1
  }
}

resource "proxmox_notification_target" "chat" {
  name = "chat"

  webhook {
    url     = "https://chat.example.com/hooks/{{ secrets.hook }}"
    headers = { "Content-Type" = "application/json" }
    body    = jsonencode({ text = "{{ escape title }}" })

    secrets_wo         = { hook = var.chat_hook }
    secrets_wo_version = 1
  }
}

variable "smtp_password" {
  type      = string
  ephemeral = true
}

variable "chat_hook" {
  type      = string
  ephemeral = true
}
