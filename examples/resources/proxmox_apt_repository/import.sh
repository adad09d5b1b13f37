terraform import proxmox_apt_repository.no_subscription pve/no-subscription
terraform import proxmox_apt_repository.security 'pve/http://security.debian.org/debian-security trixie-security'
