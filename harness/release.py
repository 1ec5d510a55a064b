"""The released Hexhail, installed beside this one."""

import subprocess
import sys
from hashlib import sha256

from platformdirs import user_cache_path

from harness.pins import RELEASE_PINS, ROOT, pinned_environment

COMMIT = "cb8aa11"
EXTRAS = ("api", "warehouse")


def has_release() -> bool:
    """An archive or a shallow clone does not."""
    command = ["git", "-C", str(ROOT), "cat-file", "-e", COMMIT]
    return subprocess.run(command, capture_output=True, check=False).returncode == 0


def release_python() -> str:
    """Installs it from this repository's history, the first time and when its pins have changed."""
    pins = sha256(RELEASE_PINS.read_bytes()).hexdigest()[:8]
    home = user_cache_path("hexhail") / f"hexhail-{COMMIT}-{pins}"
    python, installed = str(home / "bin" / "python"), home / "installed"
    if not installed.exists():
        source = f"hexhail[{','.join(EXTRAS)}] @ git+{ROOT.as_uri()}@{COMMIT}"
        subprocess.run([sys.executable, "-m", "venv", "--clear", home], check=True)
        subprocess.run(
            [python, "-m", "pip", "install", "-qq", "--disable-pip-version-check", source],
            check=True,
            env=pinned_environment(RELEASE_PINS),
        )
        installed.touch()
    return python
