#!/usr/bin/env bash
# Measurements and fault runs on a scratch Kafka; --help lists them.
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/environment.sh"
ensure_environment dev
cd "$root"
exec "$venv/bin/python" -m benchmarks "$@"
