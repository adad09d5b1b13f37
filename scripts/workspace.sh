# Sourced by scripts that run a CLI on the provider in bin/. It makes the folder $work, which is removed on exit, and
# points the CLI at the provider, so that neither the user's settings nor a registry play a part.
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

package=$work/mirror/terraform.local/pve/proxmox/0.2.0/$(go env GOOS)_$(go env GOARCH)
mkdir -p "$package"
cp bin/terraform-provider-proxmox "$package/"
cat >"$work/cli.tfrc" <<CONFIG
provider_installation {
  filesystem_mirror { path = "$work/mirror" }
}
CONFIG

unset "${!TF_@}" "${!PROXMOX_VE_@}" "${!PM_@}"
export TF_CLI_CONFIG_FILE=$work/cli.tfrc TF_IN_AUTOMATION=1 TF_INPUT=0 CHECKPOINT_DISABLE=1
