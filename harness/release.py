"""The former releases of Hexhail, installed beside this one."""

import io
import shutil
import subprocess
import sys
import tarfile
from hashlib import sha256
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from harness.pins import CRATE_PINS, RELEASE_PINS, ROOT, pinned_environment

COMMIT = "b0d700b"
"""The last release."""
RELEASES = "cb8aa11", COMMIT
_TESTS_EXTRAS = ("api", "warehouse")
EXTRAS = (*_TESTS_EXTRAS, "registry")
_UNOPTIMISED = {"CARGO_PROFILE_RELEASE_OPT_LEVEL": "0", "CARGO_PROFILE_RELEASE_LTO": "off"}
_PINNED_CRATES = """
[target.'cfg(any())'.dependencies]
hexhail-pins = { path = "pins" }
"""


def has_release() -> bool:
    """An archive or a shallow clone does not."""
    command = ["git", "-C", str(ROOT), "cat-file", "-e", COMMIT]
    return subprocess.run(command, capture_output=True, check=False).returncode == 0


def release_python(commit: str = COMMIT, is_optimised: bool = False) -> str:
    """A benchmark needs the kernel optimised. That takes much longer to build."""
    return str(_installed(commit, is_optimised) / "bin" / "python")


def release_source(commit: str) -> Path:
    """Its whole tree, with its tests and its docs."""
    return _installed(commit, False) / "source"


def _installed(commit: str, is_optimised: bool) -> Path:
    """Installs it from this repository's history, the first time and when the pins have changed."""
    pins = sha256(RELEASE_PINS.read_bytes() + CRATE_PINS.read_bytes()).hexdigest()[:8]
    name = f"hexhail-{commit}-{pins}" + ("" if is_optimised else "-unoptimised")
    home = user_cache_path("hexhail", ensure_exists=True) / name
    with FileLock(f"{home}.lock"):
        if not (home / "installed").exists():
            subprocess.run([sys.executable, "-m", "venv", "--clear", home], check=True)
            _unpack(commit, home / "source")
            install = [
                "-m",
                "pip",
                "install",
                "-qq",
                "--disable-pip-version-check",
                "--no-compile",
                "--editable",
            ]
            extras = ",".join(EXTRAS if is_optimised else _TESTS_EXTRAS)
            subprocess.run(
                [str(home / "bin" / "python"), *install, f"{home / 'source'}[{extras}]"],
                check=True,
                env={**pinned_environment(RELEASE_PINS), **({} if is_optimised else _UNOPTIMISED)},
            )
            (home / "installed").touch()
    return home


def _unpack(commit: str, source: Path) -> None:
    """A release's kernel has no pinned crates of its own, so it gets today's."""
    archive = subprocess.run(["git", "-C", str(ROOT), "archive", commit], check=True, capture_output=True)
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(source, filter="data")
    if (manifest := source / "kernel/Cargo.toml").exists():
        shutil.copytree(CRATE_PINS.parent, manifest.with_name("pins"))
        manifest.write_text(manifest.read_text() + _PINNED_CRATES)
