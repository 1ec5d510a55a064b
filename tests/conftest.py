import os
import shutil
from collections import Counter
from contextlib import ExitStack

import pytest

from hexhail.local.broker import LocalBroker, free_port
from tests.browser import chromium
from tests.system import System
from tests.town import build_town
from topology.kafka.admin import connect
from topology.settings import Settings

LONGEST_FILES = (
    "tests/test_upgrade.py",
    "tests/test_backup.py",
    "tests/harness/test_chaos.py",
    "tests/hexhail/warehouse/test_change_capture.py",
    "tests/simulation/",
)


def pytest_addoption(parser):
    parser.addoption("--seeds", type=int, default=300, help="How many seeds of the simulation to run.")
    parser.addoption("--seed", type=int, help="Run only this seed of the simulation.")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that share a running system go to one worker: those of a file, and all of the API's."""
    for item in items:
        item.add_marker(pytest.mark.xdist_group(_group_of(item)))
    # A long group that began last would leave the other workers idle.
    sizes = Counter(map(_group_of, items))
    longest = {_group_of(item) for item in items if item.nodeid.startswith(LONGEST_FILES)}
    items.sort(key=lambda item: (_group_of(item) not in longest, -sizes[_group_of(item)]))


def _group_of(item):
    return "served" if item.path.parent.name == "served" else item.nodeid.split("::")[0]


@pytest.fixture(scope="session", autouse=True)
def _no_settings_from_the_shell():
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("HEXHAIL_")]:
            patch.delenv(name)
        yield


@pytest.fixture(scope="session")
def kafka(tmp_path_factory):
    with LocalBroker(free_port(), tmp_path_factory.mktemp("kafka")) as broker:
        connect(Settings(bootstrap=broker.bootstrap), 60)
        yield broker
        broker.stop(patience_s=0)


@pytest.fixture
def new_system(kafka, tmp_path):
    """Makes a `System` with the given settings and topics of its own. No stage runs yet."""
    made = []

    def make(**settings):
        made.append(systems.enter_context(System(kafka.bootstrap, tmp_path, **settings)))
        return made[-1]

    with ExitStack() as systems:
        yield make
    # Each client lists the broker's topics as it starts, so those of past tests would slow all later ones.
    for system in made:
        system.delete_topics()


@pytest.fixture(scope="session")
def _built_town(tmp_path_factory):
    return build_town(tmp_path_factory.mktemp("town") / "roads")


@pytest.fixture
def town(_built_town, tmp_path):
    """A road folder of its own: see `tests.town`."""
    return shutil.copytree(_built_town, tmp_path / "roads")


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    """Fails the test if a script throws."""
    with browser.new_context(viewport={"width": 1100, "height": 700}) as context:
        page, errors = context.new_page(), []
        page.on("pageerror", lambda error: errors.append(error))
        yield page
    assert errors == []
