"""The driver machine, the one place that decides who has a driver."""

from collections.abc import Iterator

from msgspec.structs import replace

from processors.rules import is_ahead
from processors.schema.commands import (
    AskTurn,
    Claim,
    Command,
    Dismiss,
    DriverCommand,
    DriverStatusChanged,
    Enlist,
    Forfeit,
    Grant,
    Hold,
    HoldChanged,
    LateStatuses,
    MarkAvailable,
    MarkOnTrip,
    NextRide,
    Refusal,
    Release,
    SetSuspension,
    Suspension,
    TurnCame,
    TurnLost,
)

MAX_QUEUES = 32
"""That remember one driver at a time. Each hears of every change of the hold."""


def without_times_ahead(hold: Hold, now_ms: int) -> Hold:
    """A time from a clock that was fast would make the driver's later pings and suspensions look old."""
    if is_ahead(hold.trip_ended_at, now_ms):
        hold = replace(hold, trip_ended_at=now_ms)
    if hold.suspension and is_ahead(hold.suspension.at, now_ms):
        hold = replace(hold, suspension=replace(hold.suspension, at=0))
    return hold


def step_driver(hold: Hold, command: DriverCommand) -> tuple[Hold, list[Command]]:
    """The driver's next state, and what it tells rides and zones."""
    if isinstance(command, LateStatuses):
        return hold, [*_pass_on(hold, command)]
    if isinstance(command, Claim):
        hold, dismissals = _enlisted(hold, command.called.zone) if command.called else (hold, [])
        hold, answers = _take_claim(hold, command)
        return hold, [*dismissals, *answers]
    if isinstance(command, SetSuspension):
        return _set_suspension(hold, command.suspension)
    if isinstance(command, Enlist):
        if command.is_over:
            return replace(hold, zones=tuple(each for each in hold.zones if each != command.zone)), []
        hold, dismissals = _enlisted(hold, command.zone)
        return hold, [*dismissals, _news_for(command.zone, hold)]
    if isinstance(command, Release) and hold.next_ride and command.version == hold.next_ride.version:
        return replace(hold, next_ride=None), []
    if hold.ride_id is None or command.version != hold.version:
        return hold, []
    if isinstance(command, Release):
        return _release(hold, hold.ride_id, command)
    if isinstance(command, AskTurn):
        return hold, [_turn_of(hold, hold.ride_id)]
    if isinstance(command, MarkOnTrip):
        return replace(hold, phase="trip"), []
    if hold.phase == "handover":
        hold = replace(hold, phase="pickup")
    if isinstance(command, MarkAvailable):
        return hold, []
    watch = hold.watch and hold.watch._replace(silence_ms=None)
    return replace(hold, watch=watch, trip_end=command.trip_end), []


def _release(hold: Hold, ride_id: str, release: Release) -> tuple[Hold, list[Command]]:
    """A next ride takes the driver in the same step, so no claim can come between."""
    free = hold.without_rides()
    if release.trip_ended_at > hold.trip_ended_at:
        free.trip_ended_at, free.last_trip = release.trip_ended_at, (ride_id, hold.version)
    if (next_ride := hold.next_ride) is None:
        free.version = hold.last_version
        return free, _tell_zones(free, release)
    held = replace(free, ride_id=next_ride.ride_id, version=next_ride.version, watch=next_ride.watch)
    held.phase = "pickup" if release.by_ping else "handover"
    turn = _turn_of(held, next_ride.ride_id, not release.trip_ended_at, release.ended_at)
    return held, [*_tell_zones(free, release), *_tell_zones(held), turn]


def _turn_of(hold: Hold, ride_id: str, was_cancelled: bool = False, ended_at: int = 0) -> TurnCame | TurnLost:
    if hold.is_suspended:
        return TurnLost(ride_id, hold.driver_id, hold.version)
    available_at = None if hold.phase == "handover" else hold.trip_ended_at
    return TurnCame(ride_id, hold.driver_id, hold.version, available_at, was_cancelled, ended_at)


def _take_claim(hold: Hold, claim: Claim) -> tuple[Hold, list[Command]]:
    """A zone hears first, so that it does not call the same driver again."""
    if hold.takes_next and claim.after_version == hold.version and claim.ride_id != hold.ride_id:
        version = hold.last_version + 1
        grant = Grant(claim.ride_id, hold.driver_id, claim.claim_number, version, after_ride_id=hold.ride_id)
        return replace(hold, next_ride=NextRide(claim.ride_id, version, claim.watch), granted=version), [
            grant
        ]
    if hold.ride_id is not None or hold.is_suspended:
        refusal = Refusal(claim.ride_id, hold.driver_id, claim.claim_number, hold.is_suspended)
        return hold, [_news_for(claim.called.zone, hold), refusal] if claim.called else [refusal]
    held = replace(hold, ride_id=claim.ride_id, version=hold.version + 1, phase="pickup", watch=claim.watch)
    grant = Grant(claim.ride_id, hold.driver_id, claim.claim_number, held.version, claim.called)
    return held, [*_tell_zones(held), grant]


def _set_suspension(hold: Hold, suspension: Suspension) -> tuple[Hold, list[Command]]:
    """A gate that reads its input again repeats older ones, which must not free the driver for a moment."""
    if (last := hold.suspension) and (suspension.at < last.at or suspension.action_id == last.action_id):
        return hold, []
    # A zone orders what it hears by version. A held driver's must stay, and the release tells the zone again.
    hold = replace(hold, suspension=suspension, version=hold.version + (hold.ride_id is None))
    news = _tell_zones(hold)
    if suspension.is_on and hold.next_ride:
        news.append(TurnLost(hold.next_ride.ride_id, hold.driver_id, hold.next_ride.version))
    return hold, news


def _enlisted(hold: Hold, zone: str) -> tuple[Hold, list[Command]]:
    """Past the limit, the zones that the driver joined longest ago are told to forget the driver."""
    zones = (*(each for each in hold.zones if each != zone), zone)
    dismissals: list[Command] = [Dismiss(each, hold.driver_id) for each in zones[:-MAX_QUEUES]]
    return replace(hold, zones=zones[-MAX_QUEUES:]), dismissals


def _tell_zones(hold: Hold, release: Release | None = None) -> list[Command]:
    return [_news_for(zone, hold, _forfeit_in(zone, release) if release else None) for zone in hold.zones]


def _forfeit_in(zone: str, release: Release) -> Forfeit | None:
    return "declined elsewhere" if release.forfeit == "declined" and release.zone != zone else release.forfeit


def _news_for(zone: str, hold: Hold, forfeit: Forfeit | None = None) -> Command:
    return HoldChanged(
        zone, hold.driver_id, hold.version, hold.ride_id is not None, forfeit, hold.is_suspended
    )


def _pass_on(hold: Hold, late: LateStatuses) -> Iterator[DriverStatusChanged]:
    """Each status goes to the ride that the driver had at its time."""
    if late.after_version is not None and hold.version <= late.after_version:
        return
    for mark in late.marks:
        if late.after_version is None and mark.ping_at <= hold.trip_ended_at:
            ride_id, version = hold.last_trip or (None, 0)
        else:
            ride_id, version = hold.ride_id, hold.version
        if ride_id is not None:
            yield DriverStatusChanged.of(ride_id, hold.driver_id, version, mark, is_late=True)
