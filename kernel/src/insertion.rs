//! Finds where a shared ride fits into the plans of nearby cars, by straight line.

use smallvec::SmallVec;

use crate::geo::{Origin, Point, arc_to_chord, chord_to_arc};
use crate::index::Index;
use crate::rings::{Nearest, Outward};
use crate::search::{Found, Judge, Query, Standing};

/// Times are epoch milliseconds.
#[derive(Clone, Copy)]
pub struct Stop {
    pub point: Point,
    /// How many people get in. At a drop-off it is negative.
    pub boarding: i64,
    pub earliest_ms: f64,
    pub latest_ms: f64,
}

/// The stops that a car with shared rides has ahead. It ends empty, which tells how many are aboard now.
pub struct Plan {
    pub revision: u64,
    pub stops: Vec<Stop>,
    /// The pace of every leg.
    pub ms_per_m: f64,
}

pub struct Ride {
    pub pickup: Stop,
    pub dropoff: Point,
    /// From the pickup to the drop-off it may take so many times the direct way, and so much more.
    pub detour: (f64, f64),
}

/// Each index counts the plan's own stops that come before the new one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Insertion {
    pub revision: u64,
    pub pickup_index: usize,
    pub dropoff_index: usize,
}

/// The driving times of one stop of a plan.
struct Legs {
    from_former_ms: f64,
    to_pickup_ms: f64,
    to_dropoff_ms: f64,
}

impl Stop {
    fn reached(&self, left_ms: f64, leg_ms: f64) -> f64 {
        (left_ms + leg_ms).max(self.earliest_ms)
    }
}

impl Plan {
    /// The insertion that ends the plan soonest, and how much later that is than without the ride.
    ///
    /// The stops before the pickup are not delayed, so they may be late already.
    fn cheapest(&self, car: Point, seats: i64, ride: &Ride, now_ms: f64) -> Option<(f64, Insertion)> {
        let time_ms = |from: &Origin, to| chord_to_arc(from.chord_m(to)) * self.ms_per_m;
        let (pickup, dropoff) = (Origin::new(ride.pickup.point), Origin::new(ride.dropoff));
        let formers = std::iter::once(car).chain(self.stops.iter().map(|stop| stop.point));
        let to_legs = |(stop, former): (&Stop, Point)| Legs {
            from_former_ms: time_ms(&Origin::new(former), stop.point),
            to_pickup_ms: time_ms(&pickup, stop.point),
            to_dropoff_ms: time_ms(&dropoff, stop.point),
        };
        let legs: SmallVec<[Legs; 16]> = self.stops.iter().zip(formers).map(to_legs).collect();
        let (direct_ms, room) = (time_ms(&pickup, ride.dropoff), seats - ride.pickup.boarding);

        let mut best: Option<(f64, Insertion)> = None;
        let mut aboard = -self.stops.iter().map(|stop| stop.boarding).sum::<i64>();
        let (mut left_ms, mut to_pickup_ms) = (now_ms, time_ms(&pickup, car));
        for pickup_index in 0..=self.stops.len() {
            let boarded_ms = ride.pickup.reached(left_ms, to_pickup_ms);
            let (mut at_ms, mut others, mut to_dropoff_ms) = (boarded_ms, aboard, direct_ms);
            for dropoff_index in pickup_index..=self.stops.len() {
                if boarded_ms > ride.pickup.latest_ms || others > room {
                    break;
                }
                let dropped_ms = at_ms + to_dropoff_ms;
                if dropped_ms - boarded_ms <= direct_ms * ride.detour.0 + ride.detour.1
                    && let Some(end_ms) = self.end_in_time(&legs, dropoff_index, dropped_ms)
                    && best.is_none_or(|(best_ms, _)| end_ms < best_ms)
                {
                    best = Some((end_ms, Insertion { revision: self.revision, pickup_index, dropoff_index }));
                }
                let Some((stop, own)) = self.stops.get(dropoff_index).zip(legs.get(dropoff_index)) else {
                    break;
                };
                let leg_ms =
                    if dropoff_index == pickup_index { own.to_pickup_ms } else { own.from_former_ms };
                (at_ms, to_dropoff_ms) = (stop.reached(at_ms, leg_ms), own.to_dropoff_ms);
                others += stop.boarding;
                if at_ms > stop.latest_ms {
                    break;
                }
            }
            if let Some((stop, own)) = self.stops.get(pickup_index).zip(legs.get(pickup_index)) {
                (left_ms, to_pickup_ms) = (stop.reached(left_ms, own.from_former_ms), own.to_pickup_ms);
                aboard += stop.boarding;
            }
        }
        best.map(|(end_ms, insertion)| (end_ms - left_ms, insertion))
    }

    /// When the plan ends, if it goes on with the stop `first` after the ride's drop-off. None if a stop is late.
    fn end_in_time(&self, legs: &[Legs], first: usize, dropped_ms: f64) -> Option<f64> {
        (first..self.stops.len()).try_fold(dropped_ms, |left_ms, at| {
            let leg_ms = if at == first { legs[at].to_dropoff_ms } else { legs[at].from_former_ms };
            Some(self.stops[at].reached(left_ms, leg_ms)).filter(|&at_ms| at_ms <= self.stops[at].latest_ms)
        })
    }
}

impl Index {
    /// Each car's cheapest insertion, for the cars in range to whose plans the ride adds least time.
    pub fn insertions<J: Judge>(
        &mut self,
        query: &Query,
        ride: &Ride,
        now_ms: f64,
        judge: &J,
    ) -> Result<Vec<Found>, J::Error> {
        let (mut outward, radius_m) = (Outward::new(query.point, query.cell), arc_to_chord(query.radius_m));
        let mut cheapest = Nearest::new(query.most, f64::INFINITY);
        let (table, grid) = (&self.table, &mut self.grid);
        while let Some(cell) = grid.next_cell(&mut outward, radius_m) {
            for (slot, driver) in table.drivers_in(grid.cell_mut(cell), judge)? {
                if let Some(seats) = driver.vehicle.shared_seats.filter(|_| driver.hold.is_held())
                    && let Some(plan) = self.plans.get(&driver.id)
                    && outward.origin.chord_m(driver.point) <= radius_m
                    && driver.at_ms >= query.fresh_since_ms
                    && query.wanted.is_served_by(driver)
                    && driver.vehicle.meets(&query.needs)
                    && let Some((added_ms, insertion)) =
                        plan.cheapest(driver.point, seats.into(), ride, now_ms)
                    && !matches!(judge.standing(&driver.id)?, Standing::Excluded)
                {
                    cheapest.offer(added_ms, (&driver.id, slot, insertion));
                }
            }
        }
        let to_found = |(_, (_, slot, insertion)): (f64, (_, u32, Insertion))| {
            let driver = &table.drivers[slot as usize];
            Found {
                insertion: Some(insertion),
                ..Found::new(outward.origin.chord_m(driver.point), driver, None)
            }
        };
        Ok(cheapest.nearest_first().map(to_found).collect())
    }
}
