import tomllib

from hexhail.tools.policy import describe
from processors.published import Published
from processors.rules import Rules


def test_what_is_shown_reads_back_as_the_same_settings():
    own = {"timezone": "Europe/Prague", "centre": (49.4, 15.6), "surge_steps": [(1, 1), (3, 1.5)]}
    tariffs = {"default": {"currency": "CZK", "base_cents": 4000, "free_cancel_s": 120}}
    rules = Rules(cities={"Kraj Vysočina": own | {"tariffs": tariffs}, "far": {"timezone": "UTC"}})

    shown = tomllib.loads(describe(Published(rules)))

    assert Rules(**shown) == rules


def test_a_setting_that_is_null_is_left_out():
    rules = Rules(cities={"town": {"timezone": "UTC", "orders_topic": None}})

    shown = tomllib.loads(describe(Published(rules)))

    assert shown["cities"] == {"town": {"timezone": "UTC"}}
