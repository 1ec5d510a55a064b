"""Trips carried by pings."""

from processors.dispatcher.ride import FINAL
from processors.dispatcher.turn import Turn
from processors.messages import Board, Report


def on_report(turn: Turn, report: Report) -> None:
    ride, driver = turn.ride, turn.ride.driver
    if driver is None or ride.matched_at is None or ride.status in FINAL or not turn.rules.pings_carry_trips:
        return
    if (report.driver_id, report.version) != (driver.driver_id, ride.driver_version):
        return
    if report.ping_at <= driver.ping_at:
        return
    started = ride.status == "started"
    if report.status == "AVAILABLE":
        if ride.on_trip_ping_at is not None and report.ping_at > ride.on_trip_ping_at:
            turn.end("completed", trip_ended_at=report.ping_at)
    elif report.status == "OFFLINE":
        if not started:
            turn.search_anew("driver_offline")
    elif report.ping_at < ride.matched_at:
        if not started:
            turn.search_anew("driver_on_other_trip")
    elif ride.on_trip_ping_at is None:
        ride.on_trip_ping_at = report.ping_at
        turn.tell(Board(report.driver_id, report.version))
        if not started:
            turn.start(report.ping_at)
