import os
import re
from pathlib import Path

import pytest

from hexhail.local.broker import LocalBroker
from tests.system import ROOT
from topology.errors import HexhailError
from topology.kafka.topics import topic_configs
from topology.settings import Settings
from topology.settings.loading import environment_warnings, load_settings, load_warehouse_settings
from topology.settings.warehouse import WarehouseSettings


def test_flags_beat_the_environment_which_beats_the_file(tmp_path, monkeypatch):
    file = tmp_path / "hexhail.toml"
    file.write_text("partitions = 3\nmax_pickup_m = 100\ndriver_ttl_s = 1\n")
    monkeypatch.setenv("HEXHAIL_MAX_PICKUP_M", "200")
    monkeypatch.setenv("HEXHAIL_DRIVER_TTL_S", "2")

    settings = load_settings(file, driver_ttl_s="3", partitions=None)

    assert (settings.partitions, settings.max_pickup_m, settings.driver_ttl_s) == (3, 200, 3)


def test_one_file_serves_the_stages_and_the_warehouse(tmp_path):
    file = tmp_path / "hexhail.toml"
    file.write_text("partitions = 3\ngold_trips = 9\n")

    assert load_settings(file) == Settings(partitions=3, config=file)
    assert load_warehouse_settings(file) == WarehouseSettings(partitions=3, gold_trips=9, config=file)


def test_a_file_saved_on_windows_is_read(tmp_path):
    file = tmp_path / "hexhail.toml"
    file.write_bytes(b'\xef\xbb\xbfbootstrap = "a, b:1"\r\ntrips_follow_pings = false\r\n')

    settings = load_settings(file)

    assert (settings.bootstrap, settings.trips_follow_pings) == ("a:9092,b:1", False)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("max_pickup = 5", "there is no setting named max_pickup"),
        ("partitions = 0", "setting partitions is 0"),
        ("max_pickup_m = nan", "setting max_pickup_m is nan"),
        ('bootstrap = "kafka://a:1"', "must be host:port"),
        ('topic_prefix = "../up"', "setting topic_prefix"),
        ("partitions: 3", "is not TOML"),
    ],
)
def test_a_bad_setting_is_named(tmp_path, text, cause):
    (tmp_path / "hexhail.toml").write_text(text)

    with pytest.raises(HexhailError, match=cause):
        load_settings(tmp_path / "hexhail.toml")


def test_a_child_gets_exactly_its_parents_settings(monkeypatch):
    settings = Settings(
        topic_prefix="a.",
        trips_follow_pings=False,
        driver_ttl_s=0.25,
        sasl_password=' "p$ w',
        ssl_ca_file="ca.pem",
    )
    monkeypatch.setenv("HEXHAIL_METRICS_PORT", "9400")
    monkeypatch.setattr(os, "environ", settings.to_environment())

    assert load_settings() == settings


@pytest.mark.parametrize(
    "text", ["sasl_password = 271828", "ssl_key_password = [271828]", 'bootstrap = "me:271828@kafka:9092"']
)
def test_a_bad_setting_is_not_shown_if_it_may_be_secret(tmp_path, text):
    (tmp_path / "hexhail.toml").write_text(text)

    with pytest.raises(HexhailError, match=f"setting {text.split()[0]} is not valid") as raised:
        load_settings(tmp_path / "hexhail.toml")

    assert "271828" not in str(raised.value)


def test_the_local_broker_is_plaintext_and_one_node_whatever_the_settings_say(tmp_path):
    theirs = Settings(security_protocol="sasl_ssl", sasl_username="me", replication_factor=3, partitions=5)

    local = LocalBroker(1234, tmp_path).client_settings(theirs)

    assert local == Settings(bootstrap="127.0.0.1:1234", partitions=5)


@pytest.mark.parametrize(("copies", "in_sync"), [(None, None), (2, None), (3, "2"), (5, "2")])
def test_topics_with_three_copies_need_two_in_sync(copies, in_sync):
    configs = topic_configs(Settings(replication_factor=copies)).values()

    assert {config.get("min.insync.replicas") for config in configs} == {in_sync}


def test_the_docs_list_every_setting_with_its_default():
    rows = dict(re.findall(r"^\| `(\w+)` \| (.*?) \|", (ROOT / "docs/settings.md").read_text(), re.M))

    assert rows.keys() == WarehouseSettings.model_fields.keys()
    for name, field in WarehouseSettings.model_fields.items():
        if isinstance(field.default, int | float | str) and field.default != "":
            assert rows[name].strip("`").lower() == str(field.default).lower(), name


def test_kubernetes_own_variables_are_ignored_and_a_misspelt_one_names_the_nearest(monkeypatch, tmp_path):
    links = {
        "API_PORT": "tcp://10.96.0.7:8000",
        "API_SERVICE_HOST": "10.96.0.7",
        "API_PORT_8000_TCP_PORT": "8000",
    }
    for name, value in (links | {"MAX_PICKUP_KM": "3", "GOLD_TRIPS": "9", "DB": "x"}).items():
        monkeypatch.setenv(f"HEXHAIL_{name}", value)
    (tmp_path / "file.toml").write_text("api_port = 9")

    assert (load_settings().api_port, load_settings(tmp_path / "file.toml").api_port) == (8000, 9)
    assert environment_warnings() == [
        "HEXHAIL_MAX_PICKUP_KM is no setting, and is ignored: the nearest is HEXHAIL_MAX_PICKUP_M"
    ]


@pytest.fixture
def elsewhere(tmp_path, monkeypatch):
    """A settings file with relative paths, outside the working directory."""
    for name in ("firm", "here"):
        (tmp_path / name).mkdir()
    monkeypatch.chdir(tmp_path / "here")
    file = tmp_path / "firm/hexhail.toml"
    file.write_text(
        'state_dir = "state"\nssl_ca_file = "ca.pem"\nroads = "http://osrm:5000"\n'
        '[cities.oslo]\ntimezone = "Europe/Oslo"\ncentre = [59.9, 10.7]\nroads = "oslo"\n'
    )
    return file


def test_a_files_paths_count_from_the_file_and_a_flags_from_the_working_directory(elsewhere, tmp_path):
    settings, firm = load_settings(elsewhere), elsewhere.parent

    assert (settings.state_dir, settings.ssl_ca_file) == (firm / "state", firm / "ca.pem")
    assert (settings.roads, settings.cities["oslo"].roads) == ("http://osrm:5000", str(firm / "oslo"))
    assert load_settings(elsewhere, state_dir="other").state_dir == tmp_path / "here/other"


@pytest.mark.parametrize("left", ["state/kafka/server.properties", "state/v1/api-0/lock", "ca.pem"])
def test_what_an_earlier_release_found_from_the_working_directory_is_not_passed_over(elsewhere, left):
    (elsewhere.parent / "state/v1").mkdir(parents=True)
    (file := Path(left).absolute()).parent.mkdir(parents=True, exist_ok=True)
    file.touch()

    with pytest.raises(HexhailError, match=r"means \S+/firm/\S+ But there is one at \S+/here/"):
        load_settings(elsewhere)
    assert load_settings(elsewhere, state_dir="state", ssl_ca_file="ca.pem").state_dir == Path.cwd() / "state"
    assert load_settings(elsewhere.rename("hexhail.toml")).state_dir == Path.cwd() / "state"


def test_a_setting_that_was_added_below_a_table_is_told_where_it_belongs(tmp_path):
    (file := tmp_path / "hexhail.toml").write_text("[tariffs.default]\nbase_cents = 1\nchain_within_s = 9\n")

    with pytest.raises(HexhailError, match="move chain_within_s above the first line in square brackets"):
        load_settings(file)
