#!/usr/bin/env bash
# Installs bin/ into an empty home, as make install does, and runs the demo's configuration there with each CLI.
set -euo pipefail
version=${1:?usage: check-install.sh VERSION CLI...}
shift
source scripts/workspace.sh
source scripts/simulator.sh

# Go keeps its own folders, or it could fetch its toolchain again.
GOMODCACHE=$(go env GOMODCACHE) GOENV=$(go env GOENV)
export GOMODCACHE GOENV HOME=$work/home GOBIN=$work/bin
unset TF_CLI_CONFIG_FILE "${!XDG_@}"
scripts/install.sh "$version"
start_simulator "$GOBIN/pvetf"

for cli; do
	folder=$(mktemp -d "$work/configuration.XXXX")
	cp examples/demo/main.tf "$folder"
	for command in init 'apply -auto-approve' 'plan -detailed-exitcode' 'destroy -auto-approve'; do
		# shellcheck disable=SC2086 # The command's words are to be split.
		if ! "$cli" -chdir="$folder" $command >"$work/output" 2>&1; then
			cat "$work/output" >&2
			exit 1
		fi
	done
	echo "${cli##*/} finds the installed provider, applies, plans nothing more and destroys."
done
