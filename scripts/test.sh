#!/usr/bin/env bash
# Runs the tests. With --all first, the slow suites too; other arguments go to pytest.
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/environment.sh"
if [ "${1:-}" = --all ]; then ensure_environment dev,slow; else ensure_environment dev; fi
cd "$root"
# The tests start hundreds of processes, and each would compile the source again.
unset PYTHONDONTWRITEBYTECODE
slow=(-m "not slow")
if [ "${1:-}" = --all ]; then
  shift
  slow=()
  cargo test --quiet --manifest-path kernel/Cargo.toml
fi
# Most of a broker test's time is waiting, so the whole suite runs four files at once.
[ $# -gt 0 ] || set -- --numprocesses 4 --dist loadgroup --no-loadscope-reorder
exec "$venv/bin/pytest" ${slow[@]+"${slow[@]}"} "$@"
