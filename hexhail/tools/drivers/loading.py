"""Writes a file's profiles to `ride-actions`."""

from hexhail.client import input_record, input_sender
from hexhail.tools.drivers.files import DriverFile
from processors.schema.topics import RIDE_ACTIONS
from topology.errors import HexhailError
from topology.kafka.admin import connect
from topology.kafka.topics import require_topics
from topology.settings import Settings

_PATIENCE_S = 60


def load_drivers(settings: Settings, file: DriverFile) -> None:
    sender = input_sender(settings, _PATIENCE_S)
    require_topics(connect(settings), settings)
    sender.send(input_record(RIDE_ACTIONS, driver_id, each) for driver_id, each in file.profiles.items())
    if not sender.flush(_PATIENCE_S):
        raise HexhailError("Kafka did not confirm all profiles: load the file again, which does no harm")
