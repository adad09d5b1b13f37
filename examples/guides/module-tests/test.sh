#!/usr/bin/env bash
# Runs the module's tests against a simulator of their own.
set -euo pipefail

coproc sim { exec pvetf sim --listen 127.0.0.1:0 --time-scale 0.05; }
trap 'kill "$sim_PID"' EXIT
exports=$(head -n 3 <&"${sim[0]}")
eval "${exports:?the simulator did not start}"

"${CLI:-tofu}" test
