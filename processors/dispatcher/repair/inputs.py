"""Finds the requests and actions that the gate has passed on, and that have had no effect."""

from collections.abc import Mapping

from msgspec.structs import replace

from processors.dispatcher.repair.ledger import Ledger
from processors.dispatcher.ride.state import MAX_REMEMBERED_ACTIONS, Ride, Timer, UnknownRide, remember
from processors.schema.commands import Action, Command, Open, SetProfile, SetSuspension
from processors.schema.drivers import Registration, Suspension
from processors.schema.events import RideEvent, UnknownRideEvent


def _change_of(command: SetSuspension | SetProfile) -> Suspension | Registration:
    return command.suspension if isinstance(command, SetSuspension) else command.registration


class Replaying:
    """Call `see_event` and `see_unread`, restore the missing rides, and then call `see_passed`."""

    def __init__(
        self,
        rides: Mapping[str, Ride],
        unknown: Mapping[str, UnknownRide],
        ledger: Ledger,
        now_ms: int,
        window_ms: int,
        has_lost_commands: bool,
    ) -> None:
        self._rides, self._unknown, self._ledger = rides, unknown, ledger
        self._now_ms, self._since_ms, self._purge_at = now_ms, now_ms - window_ms, now_ms + window_ms
        self._has_lost_commands = has_lost_commands
        self._opened: set[str] = set()
        """Rides whose `Open` is unread, and pre-bookings that the ledger knows."""
        self._answered: set[tuple[str, str]] = set()
        """The ride and id of each action that is unread, was lately judged, or found no ride."""
        self._judged: dict[str, list[str]] = {}
        """By ride, the ids of the actions that were lately judged."""
        self._unread_changes: set[str] = set()
        self._renewed: set[str] = set()
        self._actions: dict[tuple[str, str], Action] = {}
        self.openings: dict[str, Open] = {}
        self.driver_changes: dict[tuple[str, type], SetSuspension | SetProfile] = {}
        """By driver and kind, an operator's latest change, of those that are not still unread."""

    @property
    def actions(self) -> list[Action]:
        """In the order in which they were sent."""
        in_order = sorted(self._actions.values(), key=lambda each: each.received_at)
        return [
            replace(each, received_at=self._now_ms) if each.ride_id in self._renewed else each
            for each in in_order
        ]

    @property
    def stand_ins(self) -> dict[str, UnknownRide]:
        """For ids that name no stored ride. A gate that restarts may repeat their actions."""
        return {
            ride_id: UnknownRide({Timer.PURGE: self._purge_at}, [], action_ids)
            for ride_id, action_ids in self._judged.items()
            if ride_id not in self._rides and ride_id not in self._unknown
        }

    def remind(self, ride: Ride) -> None:
        """Of the actions that were judged before it opened, too. Its own events do not name those."""
        judged = [*self._judged.get(ride.request.ride_id, ()), *ride.action_ids]
        ride.action_ids = [*dict.fromkeys(judged)][-MAX_REMEMBERED_ACTIONS:]

    def see_event(self, event: RideEvent | UnknownRideEvent) -> None:
        if event.action_id and event.at > self._since_ms:
            remember(self._judged.setdefault(event.ride_id, []), event.action_id, MAX_REMEMBERED_ACTIONS)
        if event.action_id and (event.at > self._since_ms or isinstance(event, UnknownRideEvent)):
            self._answered.add((event.ride_id, event.action_id))
        if isinstance(event, RideEvent) and (event.pickup_at or 0) > self._now_ms:
            self._opened.add(event.ride_id)

    def see_unread(self, command: Command) -> None:
        if isinstance(command, Open):
            self._opened.add(command.ride_id)
        elif isinstance(command, Action):
            self._answered.add((command.ride_id, command.action_id))
        elif isinstance(command, (SetSuspension, SetProfile)):
            self._unread_changes.add(_change_of(command).action_id)

    def see_passed(self, command: Command) -> None:
        """Requests must come before their actions. The same one may come twice."""
        if isinstance(command, Open):
            self._see_opening(command)
        elif isinstance(command, Action) and self._lacks_verdict(command):
            self._actions.setdefault((command.ride_id, command.identity), command)
        elif isinstance(command, (SetSuspension, SetProfile)):
            self._see_driver_change(command)

    def _see_opening(self, opening: Open) -> None:
        ride_id, request = opening.ride_id, opening.request
        if ride_id in self._rides or ride_id in self._opened or ride_id in self.openings:
            return
        if request.received_at > self._since_ms:
            self.openings[ride_id] = opening
        elif self._has_lost_commands and (request.pickup_at or 0) > self._now_ms:
            # A dispatcher refuses what is older than the window. So this pre-booking counts as received now.
            self.openings[ride_id] = replace(
                opening,
                request=replace(request, received_at=self._now_ms),
                first_received_at=request.received_at,
            )
            self._renewed.add(ride_id)

    def _see_driver_change(self, command: SetSuspension | SetProfile) -> None:
        subject = command.driver_id, type(command)
        change, last = _change_of(command), _change_of(self.driver_changes.get(subject, command))
        if change.at >= last.at and change.action_id not in self._unread_changes:
            self.driver_changes[subject] = command

    def _lacks_verdict(self, action: Action) -> bool:
        ride_id, is_recent = action.ride_id, action.received_at > self._since_ms
        if (ride_id, action.action_id) in self._answered:
            return False
        if ride := self._rides.get(ride_id):
            # An old action from before the request was for an earlier ride with this id.
            is_its_own = is_recent or action.received_at >= ride.request.received_at
            is_judged = (told := self._ledger.rides.get(ride_id)) and action.action_id in told.action_ids
            return is_its_own and not is_judged and not action.is_among(ride.action_ids)
        unknown = self._unknown.get(ride_id, UnknownRide())
        return (is_recent or ride_id in self._renewed) and not unknown.has_seen(action)
