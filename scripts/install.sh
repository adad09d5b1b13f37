#!/usr/bin/env bash
# Installs bin/ for this user: the provider where tofu and terraform look without being configured, pvetf on the Go path.
set -euo pipefail
version=${1:?usage: install.sh VERSION}

# put MODE FILE renames standard input into place, which works while the old program is running.
put() {
	mkdir -p "$(dirname "$2")"
	cat >"$2.new"
	chmod "$1" "$2.new"
	mv -f "$2.new" "$2"
}

# A lock file pins the checksum of what is in the plugin folder, and the CLI refuses a package that differs. So the
# folder holds a launcher that never changes, and configurations keep working after a rebuild with no new init.
program=.terraform.d/proxmox/$version/terraform-provider-proxmox
package=$HOME/.terraform.d/plugins/terraform.local/pve/proxmox/$version/$(go env GOOS)_$(go env GOARCH)
put 755 "$HOME/$program" <bin/terraform-provider-proxmox
put 755 "$package/terraform-provider-proxmox_v$version" <<LAUNCHER
#!/bin/sh
exec "\$HOME/$program" "\$@"
LAUNCHER

gobin=$(go env GOBIN)
gopath=$(go env GOPATH)
gobin=${gobin:-${gopath%%:*}/bin}
put 755 "$gobin/pvetf" <bin/pvetf

echo "Installed terraform.local/pve/proxmox $version in $HOME/.terraform.d, and $gobin/pvetf"
