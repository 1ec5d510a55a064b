"""The files of pinned versions."""

import os
from pathlib import Path

ROOT = Path(__file__).parents[1]
PYTHON_PINS = ROOT / "constraints.txt"
RELEASE_PINS = ROOT / "harness/release-constraints.txt"
CRATE_PINS = ROOT / "kernel/pins/Cargo.toml"
NPM_PINS = ROOT / "package-lock.json"


def pinned_environment(pins: Path) -> dict[str, str]:
    """In it pip takes these versions, also for build backends. As a URL, the path has no spaces."""
    return os.environ | dict.fromkeys(("PIP_CONSTRAINT", "PIP_BUILD_CONSTRAINT"), pins.as_uri())
