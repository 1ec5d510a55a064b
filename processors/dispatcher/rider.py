"""The rider machine, which counts a rider's live rides where a limit is set."""

from processors.dispatcher.machine import Machine, Scope
from processors.schema.commands import AddRide, RiderAnswer, RiderCommand
from processors.schema.wire import Record, RecordCodec


class Rider(Record):
    """A value of `ride-state`."""

    ride_ids: list[str]


RIDER = RecordCodec[Rider](Rider)


class RiderMachine(Machine[Rider, RiderCommand]):
    codec = RIDER

    def step(self, state: Rider | None, command: RiderCommand, scope: Scope) -> Rider | None:
        rides = [each for each in (state.ride_ids if state else ()) if each != command.ride_id]
        if isinstance(command, AddRide):
            has_room = len(rides) < command.most
            scope.commands.append(RiderAnswer(command.ride_id, has_room))
            if has_room:
                rides.append(command.ride_id)
        return Rider(rides) if rides else None
