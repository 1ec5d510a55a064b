"""Deletes an erased driver's profile, and says no more of it than Kafka has shown."""

from typing import NamedTuple

from confluent_kafka import KafkaError, KafkaException

from hexhail.client import ShadowError, input_record, input_sender
from processors.schema.drivers import DRIVER
from processors.schema.fields import to_identifier
from processors.schema.topics import DRIVER_HOLDS, RIDE_ACTIONS
from processors.schema.wire import OlderFormatError
from topology.errors import HexhailError
from topology.kafka.admin import connect
from topology.kafka.clients import REQUEST_TIMEOUT_S
from topology.kafka.offsets import whole_span
from topology.kafka.reading import scan
from topology.kafka.topics import partitions_of
from topology.settings import Settings

_OPERATOR = "warehouse-erase"


class ProfileErasure(NamedTuple):
    done: str
    """A sentence on what was done, or why nothing was."""
    remains: list[str]
    is_kept: bool = False
    """Whether the driver is known to have a profile that nothing will delete."""


def erase_profile(settings: Settings, driver_id: str) -> ProfileErasure:
    """A firm without profiles has no ACL for this, so a refusal is no error."""
    try:
        to_identifier(driver_id)
    except ValueError as error:
        return ProfileErasure(f"No profile can have this driver's id, since it {error}.", [])
    actions, holds = settings.topic(RIDE_ACTIONS), settings.topic(DRIVER_HOLDS)
    copies = f"{holds} keeps earlier copies of any profile until Kafka compacts the topic."
    # It is sent even if no profile is stored, since one may be on its way to the dispatcher.
    if (obstacle := _send_deletion(settings, driver_id)) is None:
        waits = (
            "The dispatchers and the API keep any profile until the running stages have taken that action."
        )
        return ProfileErasure(f"Sent delete_profile for the driver to {actions}.", [waits, copies])
    done, has_profile = f"No delete_profile was sent, since {obstacle}.", _has_profile(settings, driver_id)
    if has_profile is False:
        return ProfileErasure(f"{done} The driver has no profile on {holds} now.", [copies])
    kept = f"The dispatchers, the API and {holds} keep"
    until = f"until a delete_profile for the driver is written to {actions}"
    if has_profile:
        return ProfileErasure(done, [f"{kept} the driver's profile {until}."], is_kept=True)
    unknown = f"Kafka denies reading {holds}, so it is not known whether the driver has a profile."
    return ProfileErasure(f"{done} {unknown}", [f"{kept} any profile {until}."])


def _send_deletion(settings: Settings, driver_id: str) -> str | None:
    """Returns why it may not be sent, or None once Kafka has stored it."""
    action = {"action": "delete_profile", "driverId": driver_id, "operatorId": _OPERATOR}
    try:
        sender = input_sender(settings, REQUEST_TIMEOUT_S / 2)
        sender.send([input_record(RIDE_ACTIONS, driver_id, action)])
        if not sender.flush(REQUEST_TIMEOUT_S):
            raise HexhailError("Kafka did not confirm the deletion")
    except ShadowError:
        return "a shadow writes to no input topic"
    except KafkaException as error:
        if not _is_denial(error):
            raise
        return f"Kafka denies writing to {settings.topic(RIDE_ACTIONS)}"
    return None


def _has_profile(settings: Settings, driver_id: str) -> bool | None:
    """None if Kafka does not let this principal look."""
    admin, key, last = connect(settings), driver_id.encode(), None
    try:
        span = whole_span(admin, partitions_of(admin, [settings.topic(DRIVER_HOLDS)]), committed=True)
        # An erasure reads the shard map as this group, so it has that ACL.
        for messages in scan(settings, "shards", span):
            last = next((each for each in reversed(messages) if each.key() == key), last)
        return last is not None and bool(value := last.value()) and DRIVER.decode(value).profile is not None
    except OlderFormatError:
        # Those formats had no profiles.
        return False
    except KafkaException as error:
        if not _is_denial(error):
            raise
        return None


def _is_denial(error: KafkaException) -> bool:
    return bool(error.args[0].code() == KafkaError.TOPIC_AUTHORIZATION_FAILED)
