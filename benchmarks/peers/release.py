"""The released Hexhail, installed beside this one."""

import subprocess
import sys
from pathlib import Path

from platformdirs import user_cache_path

COMMIT = "cb8aa11"


def release_python() -> str:
    """Installs it from this repository's history, the first time."""
    home = user_cache_path("hexhail") / f"release-{COMMIT}"
    python, installed = str(home / "bin" / "python"), home / "installed"
    if not installed.exists():
        source = f"hexhail[api] @ git+{Path(__file__).parents[2].as_uri()}@{COMMIT}"
        subprocess.run([sys.executable, "-m", "venv", "--clear", home], check=True)
        subprocess.run(
            [python, "-m", "pip", "install", "-qq", "--disable-pip-version-check", source], check=True
        )
        installed.touch()
    return python
