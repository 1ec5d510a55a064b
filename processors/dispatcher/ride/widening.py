"""Questions to the matchers of several partitions: a wide search, and where a reserved driver is.

A ride that has found nobody asks without waiting, and matchers that have nobody stay silent. Once one has a
driver, a round begins in which all must answer. So the ride still gets the nearest.
"""

from processors.dispatcher.ride.asking import ANSWER_WAIT_MS
from processors.dispatcher.ride.context import Context
from processors.dispatcher.ride.stages import Round, Searching
from processors.dispatcher.ride.state import Timer
from processors.schema.commands import Candidate, WideFind
from processors.schema.searches import MAX_PROPOSED, WideSearch


def look_out(context: Context) -> None:
    _ask(context, _partitions(context), is_silent_if_empty=True)


def begin_round(context: Context, stage: Searching, first: WideFind | None = None) -> None:
    stage.round = Round(context.now_ms, _partitions(context))
    if first:
        note(context, stage.round, first)
    if stage.round.awaited:
        ask_the_rest(context, stage.round)


def ask_the_rest(context: Context, round_: Round) -> None:
    context.ride.timers[Timer.ROUND_TIMEOUT] = context.now_ms + ANSWER_WAIT_MS
    _ask(context, round_.awaited)


def note(context: Context, round_: Round, find: WideFind) -> None:
    round_.awaited = [each for each in round_.awaited if each not in find.partitions]
    round_.candidates = best(context, [*round_.candidates, *find.candidates])


def best(context: Context, candidates: list[Candidate]) -> list[Candidate]:
    """Soonest first. A driver who is crossing between two matchers counts where the newer ping was."""
    barred = {*context.barred, *(context.ride.request.excluded_driver_ids or ())}
    newest = {each.driver_id: each for each in sorted(candidates, key=lambda each: each.ping_at)}
    allowed = [each for each in newest.values() if each.driver_id not in barred]
    allowed.sort(key=lambda each: (each.eta_s or 0, each.distance_m or 0, each.driver_id))
    return allowed[: context.broadcast_size or MAX_PROPOSED]


def _partitions(context: Context) -> list[int]:
    """A reserved driver may be anywhere."""
    partitioner = context.scope.partitioner
    if context.ride.reserved:
        return [*range(partitioner.partitions)]
    return [*partitioner.owners_near(context.ride.request.pickup, context.rules.widest_m)]


def _ask(context: Context, partitions: list[int], is_silent_if_empty: bool = False) -> None:
    ride = context.ride
    driver_id = ride.reserved.driver_id if ride.reserved else None
    context.ask(
        WideSearch(
            ride.request,
            ride.partition,
            context.barred,
            is_priced=True,
            terms=ride.terms,
            broadcast_size=context.broadcast_size,
            searching_since=ride.searching_since,
            partitions=partitions,
            is_silent_if_empty=is_silent_if_empty,
            driver_id=driver_id,
        )
    )
