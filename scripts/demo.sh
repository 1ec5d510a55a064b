#!/usr/bin/env bash
# Runs a simulated city on a scratch Kafka, shows its matches, audits them and ends.
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/environment.sh"
ensure_environment
exec "$venv/bin/hexhail" demo "$@"
