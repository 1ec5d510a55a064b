"""Resolves every dependency anew, and writes the files of pinned versions once all have resolved."""

import re
import shutil
import subprocess
import sys
import tomllib
from collections.abc import Collection, Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

from harness.pins import CRATE_PINS, NPM_PINS, PYTHON_PINS, RELEASE_PINS, ROOT
from harness.release import EXTRAS, RELEASES

_NOTICE = "# Written by scripts/renew-pins.sh.\n"
_ALSO_FOR_BUILDS = ("puccinialin", "setuptools", "wheel")
"""maturin asks for the first where Rust is missing. The others build packages that have no wheel."""
_NO_CRATES = """[package]
name = "hexhail-pins"
edition = "2024"
publish = false

[lib]
path = "lib.rs"

[dependencies]
"""


def _run(*command: str | Path, folder: Path = ROOT) -> str:
    return subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout


def python_pins(pyprojects: Iterable[str], extras: Collection[str], folder: Path) -> str:
    """One list that suits them all, on all platforms and all versions of Python that the last allows."""
    needed = [*_ALSO_FOR_BUILDS]
    for parsed in map(tomllib.loads, pyprojects):
        project = parsed["project"]
        needed += [*project["dependencies"], *parsed["build-system"]["requires"]]
        needed += (each for extra in extras for each in project["optional-dependencies"][extra])
    (folder / "needed.in").write_text("\n".join(each for each in needed if not each.startswith("hexhail[")))
    oldest = project["requires-python"].removeprefix(">=")
    options = ["--quiet", "--universal", "--no-header", "--no-annotate", "--python-version", oldest]
    command = [sys.executable, "-m", "uv", "pip", "compile", "--python", sys.executable, *options]
    return _NOTICE + _run(*command, "needed.in", folder=folder)


def crate_pins(folder: Path) -> str:
    """Cargo.lock names its registry, so the versions go into the manifest of a crate that is never built."""
    kernel = shutil.copytree(ROOT / "kernel", folder / "kernel", ignore=shutil.ignore_patterns("target"))
    (kernel / "pins/Cargo.toml").write_text(_NO_CRATES)
    _run("cargo", "generate-lockfile", "--quiet", folder=kernel)
    lines = []
    for crate in tomllib.loads((kernel / "Cargo.lock").read_text())["package"]:
        if "source" in crate:
            name, version = crate["name"], crate["version"].partition("+")[0]
            # Cargo takes one version of each series, which ends at the first number that is not 0.
            series = re.sub(r"(?<=[1-9])(0*)\..*", r"\1", version)
            bounds = f'version = "^{series}, <={version}", default-features = false'
            lines.append(f'{name}-v{series.replace(".", "_")} = {{ package = "{name}", {bounds} }}\n')
    return _NOTICE + _NO_CRATES + "".join(lines)


def npm_pins(folder: Path) -> str:
    (project := folder / "hexhail").mkdir()
    for name in ("package.json", ".npmrc"):
        shutil.copy(ROOT / name, project)
    _run("npm", "install", "--silent", "--package-lock-only", "--no-audit", "--no-fund", folder=project)
    return (project / NPM_PINS.name).read_text()


def main() -> None:
    own = (ROOT / "pyproject.toml").read_text()
    released = [_run("git", "show", f"{commit}:pyproject.toml") for commit in RELEASES]
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        texts = {
            PYTHON_PINS: python_pins([own], tomllib.loads(own)["project"]["optional-dependencies"], folder),
            RELEASE_PINS: python_pins(released, EXTRAS, folder),
            CRATE_PINS: crate_pins(folder),
            NPM_PINS: npm_pins(folder),
        }
    for file, text in texts.items():
        file.write_text(text)


if __name__ == "__main__":
    main()
