"""`docker-compose.yml`. No container is run."""

import yaml

from tests.system import ROOT


def test_every_service_that_keeps_running_comes_back_after_a_reboot():
    """Docker does not start a container whose policy is `on-failure` when its daemon starts."""
    services = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]

    assert [name for name, each in services.items() if each.get("restart") != "unless-stopped"] == ["topics"]
