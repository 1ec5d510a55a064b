"""The kernel is built on the way to a wheel."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from harness.pins import PYTHON_PINS, pinned_environment

ROOT = Path(__file__).parents[1]


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_a_wheel_has_the_kernel_and_every_file_of_the_packages(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", tmp_path, ROOT],
        check=True,
        env=pinned_environment(PYTHON_PINS),
    )
    [wheel] = tmp_path.glob("hexhail-*-abi3-*.whl")
    listing = ["git", "ls-files", "hexhail", "topology", "processors", "partitioners"]
    tracked = subprocess.run(listing, cwd=ROOT, check=True, capture_output=True, text=True).stdout.split()

    packed = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}

    assert packed >= {*tracked, "processors/kernel.abi3.so"}
    assert not [name for name in packed if name.startswith(("tests/", "kernel/")) or name.endswith(".pyc")]


def test_without_a_c_linker_the_scripts_say_so_in_one_line(tmp_path):
    for name in ("scripts", "kernel/src", "kernel/pins"):
        shutil.copytree(ROOT / name, tmp_path / name)
    for name in ("pyproject.toml", "constraints.txt", "kernel/Cargo.toml"):
        shutil.copy(ROOT / name, tmp_path / name)
    (tools := tmp_path / "bin").mkdir()
    for name in ("bash", "cksum", "dirname", "find", "sort", "xargs"):
        (tools / name).symlink_to(shutil.which(name))

    ended = subprocess.run(
        [tmp_path / "scripts/demo.sh"], env=os.environ | {"PATH": str(tools)}, capture_output=True, text=True
    )

    assert ended.returncode == 1
    [line] = ended.stderr.splitlines()
    assert "needs a C linker" in line
