"""How Kafka, the network and the clocks treat the stages."""

from collections.abc import Sequence

from processors.schema.records import Incoming, Outgoing


class Conditions:
    """Perfect conditions. The fault simulation overrides each method."""

    def delay_ms(self) -> int:
        """How long a reader takes to get a record that has been written."""
        return 0

    def batch_size(self) -> int:
        return 1_000_000

    def skew_ms(self) -> int:
        """How far off the clock of a starting process is."""
        return 0

    def arrivals_ms(self, record: Outgoing) -> Sequence[int]:
        """The delay of each stored copy of a record that was sent with no guarantee. Empty if it is lost."""
        return (0,)

    def commits(self, commands: Sequence[Incoming], at_ms: int) -> bool:
        """Whether the transaction that handled these commands succeeds."""
        return True
