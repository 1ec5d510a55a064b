#!/usr/bin/env bash
# Runs the tests; arguments go to pytest.
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/environment.sh"
ensure_environment dev
cd "$root"
# The tests start hundreds of processes, and each would compile the source again.
unset PYTHONDONTWRITEBYTECODE
# Most of a broker test's time is waiting, so the whole suite runs three files at once.
[ $# -gt 0 ] || set -- --numprocesses 3 --dist loadgroup
exec "$venv/bin/pytest" "$@"
