"""What a simulated driver's app knows of the car's shared rides."""

from dataclasses import dataclass, field
from typing import Any

Ride = dict[str, Any]


@dataclass(slots=True)
class Pool:
    rides: dict[str, Ride] = field(default_factory=dict)
    """By id, as they were assigned."""
    aboard: set[str] = field(default_factory=set)
    order: list[tuple[str, bool]] = field(default_factory=list)
    """The last plan that was heard: each stop's ride, and whether it is a drop-off."""
    last_boarded: str | None = None
    """The ride whose pickup was the car's last stop, if the car has driven straight on from there."""

    def __bool__(self) -> bool:
        return bool(self.rides)

    def hear_plan(self, plan: dict[str, Any]) -> None:
        self.order = [(each["rideId"], each["kind"] == "dropoff") for each in plan["stops"]]

    def drop(self, ride_id: str) -> None:
        self.rides.pop(ride_id, None)
        self.aboard.discard(ride_id)

    def next_ride(self) -> Ride:
        """The ride whose stop comes next. The plan may lag behind what the driver has done and been given."""
        ahead = (
            ride_id
            for ride_id, is_dropoff in self.order
            if ride_id in self.rides and is_dropoff == (ride_id in self.aboard)
        )
        return self.rides[next(ahead, next(iter(self.rides)))]
