# Sourced by the other scripts: makes the virtual environment, and renews it when the dependencies or the kernel change.
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
venv=$root/.venv

find_python() {
  for name in python3.12 python3 python3.13 python3.11; do
    if "$name" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
      echo "$name"
      return
    fi
  done
  echo "Hexhail needs Python 3.11 or later: install it and put it on PATH." >&2
  return 1
}

# ensure_environment [dev | dev,slow]
ensure_environment() {
  local stamp=$venv/installed-${1:-all} sources
  sources=$(cd "$root" && find pyproject.toml constraints.txt kernel/Cargo.toml kernel/pins kernel/src -type f | sort | xargs cksum)
  [ -f "$stamp" ] && [ "$sources" = "$(<"$stamp")" ] && [ -f "$root/processors/kernel.abi3.so" ] && return
  if ! command -v cc >/dev/null; then
    echo "Hexhail's Rust kernel needs a C linker: install build-essential, gcc or Xcode's command line tools." >&2
    exit 1
  fi
  echo "Building Hexhail and installing it into $venv ..." >&2
  if [ ! -x "$venv/bin/pip" ]; then
    local python
    python=$(find_python) || exit 1
    "$python" -m venv "$venv"
  fi
  # Only as variables do the pins reach the build backend: older pips use the first, and newer ones the second.
  # pip splits them at spaces, so the path is relative.
  (cd "$root" && PIP_CONSTRAINT=constraints.txt PIP_BUILD_CONSTRAINT=constraints.txt \
    "$venv/bin/pip" install --quiet --disable-pip-version-check --editable ".[all${1:+,$1}]")
  echo "$sources" | tee "$stamp" "${stamp%,slow}" >"$venv/installed-all"
}
