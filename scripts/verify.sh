#!/usr/bin/env bash
# Smoke test of a running system.
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/environment.sh"
if command -v hexhail >/dev/null; then
  exec hexhail verify "$@"
fi
ensure_environment
exec "$venv/bin/hexhail" verify "$@"
