"""`[webhooks.NAME]`"""

import os

import pytest
import tomli_w

from tests.hexhail.webhooks.receiver import SECRET
from topology.errors import HexhailError
from topology.settings import Settings
from topology.settings.loading import load_settings

GOOD = {"url": "https://me:hush@example.com/hush", "secret": SECRET}


@pytest.mark.parametrize(
    ("webhooks", "cause"),
    [
        ({"crm": GOOD | {"url": "example.com/hush"}}, "webhooks.crm.url: must be an http or https URL"),
        ({"crm": GOOD | {"url": "https://me:hush/x@example.com"}}, "webhooks.crm.url: must be"),
        ({"crm": GOOD | {"url": "https:///hush"}}, "webhooks.crm.url: must be"),
        ({"crm": GOOD | {"url": "https://example.com/hush\n"}}, "webhooks.crm.url: must be"),
        ({"crm": GOOD | {"secret": "whsec_hush"}}, "webhooks.crm.secret: must be whsec_"),
        ({"crm": GOOD | {"secret": "hush! " * 9}}, "webhooks.crm.secret: must be whsec_"),
        ({"crm": GOOD | {"types": ["canceled"]}}, "'canceled' is no type of event: the nearest is cancelled"),
        ({"crm": GOOD | {"types": []}}, "webhooks.crm.types: .* at least 1"),
        ({"crm": GOOD | {"secrets": "hush"}}, "webhooks.crm.secrets: the nearest is secret"),
        ({"crm": {"url": "https://example.com/hush"}}, "webhooks.crm.secret: Field required"),
        ({"https://example.com/hush": GOOD}, "a webhook's name must be"),
        (GOOD, "setting webhooks.url"),
    ],
)
def test_a_bad_webhook_is_named_and_nothing_secret_is_shown(tmp_path, webhooks, cause):
    (file := tmp_path / "hexhail.toml").write_text(tomli_w.dumps({"webhooks": webhooks}))

    with pytest.raises(HexhailError, match=cause) as raised:
        load_settings(file)

    assert "hush" not in str(raised.value)
    assert SECRET not in str(raised.value)


def test_a_child_gets_the_webhooks_and_no_dump_shows_them(monkeypatch):
    settings = Settings(webhooks={"CRM": GOOD | {"types": ["matched"]}, "all": GOOD})
    shown = repr(settings) + settings.model_dump_json()

    assert "hush" not in shown
    assert SECRET not in shown
    assert "HEXHAIL_WEBHOOKS" not in Settings().to_environment()
    monkeypatch.setattr(os, "environ", settings.to_environment())
    assert load_settings().webhooks == settings.webhooks
