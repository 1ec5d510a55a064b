#!/usr/bin/env bash
# Pins the newest versions that pyproject.toml, kernel/Cargo.toml and package.json allow.
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/environment.sh"
# It has an environment of its own, since the pins that it replaces may no longer install.
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT
"$(find_python)" -m venv "$scratch"
"$scratch/bin/pip" install --quiet --disable-pip-version-check filelock platformdirs uv
cd "$root"
"$scratch/bin/python" -m harness.renew_pins
