"""The pinned versions cover the manifests, and name no registry. scripts/renew-pins.sh renews them."""

import tomllib

import orjson
import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from harness.pins import CRATE_PINS, NPM_PINS, PYTHON_PINS, RELEASE_PINS, ROOT


@pytest.mark.parametrize("python", ["3.11", "3.12", "3.13"])
def test_each_requirement_has_one_pin_that_it_allows(python):
    def applying(lines):
        environment = {"python_version": python, "python_full_version": f"{python}.0"}
        parsed = (Requirement(line) for line in lines if not line.startswith(("#", "hexhail[")))
        return [each for each in parsed if not each.marker or each.marker.evaluate(environment)]

    manifest = tomllib.loads((ROOT / "pyproject.toml").read_text())
    project, pins = manifest["project"], applying(PYTHON_PINS.read_text().splitlines())
    groups = [manifest["build-system"]["requires"], project["dependencies"]]

    for needed in applying(
        each for group in [*groups, *project["optional-dependencies"].values()] for each in group
    ):
        versions = [str(pin.specifier) for pin in pins if pin.name == canonicalize_name(needed.name)]
        assert len(versions) == 1, needed
        assert versions[0].removeprefix("==") in needed.specifier, needed


def test_each_crate_and_npm_package_is_pinned():
    kernel = tomllib.loads((ROOT / "kernel/Cargo.toml").read_text())
    crates = {each["package"] for each in tomllib.loads(CRATE_PINS.read_text())["dependencies"].values()}
    checks = orjson.loads((ROOT / "package.json").read_bytes())["devDependencies"]

    assert crates >= {*kernel["dependencies"], *kernel["dev-dependencies"]}
    assert orjson.loads(NPM_PINS.read_bytes())["packages"][""]["devDependencies"] == checks


def test_no_pin_says_where_it_is_from():
    assert not [file for file in (PYTHON_PINS, RELEASE_PINS, CRATE_PINS) if "://" in file.read_text()]
    assert not [
        each for each in orjson.loads(NPM_PINS.read_bytes())["packages"].values() if "resolved" in each
    ]
