"""The alarm machine, which ends a driver's suspension on time."""

from processors.dispatcher.machine import Machine, Scope
from processors.schema.commands import AlarmCommand, EndSuspension, SetAlarm
from processors.schema.wire import Record, RecordCodec


class Alarm(Record):
    """A value of `ride-state`, since only that topic's records have timers."""

    timers: dict[str, int]


ALARM = RecordCodec[Alarm](Alarm)


class AlarmMachine(Machine[Alarm, AlarmCommand]):
    codec = ALARM

    def step(self, state: Alarm | None, command: AlarmCommand, scope: Scope) -> Alarm | None:
        if isinstance(command, SetAlarm):
            return Alarm({"suspension": command.due_at})
        scope.commands.append(EndSuspension(command.driver_id, command.due_at))
        return state if state and self.due_at(state) != command.due_at else None

    def due_at(self, state: Alarm) -> int:
        return min(state.timers.values())
