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
    /// A rider who arrives late counts as so much driving.
    pub lateness_ms: f64,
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

/// A rider is late who arrives this long after the promise.
const GRACE_S: f64 = 60.0;
/// Drives overrun their estimates by more than they fall short, on average by this share.
const OVERRUN: f64 = 0.1;
/// The errors of a way's parts add up, so their spread grows with the root of its seconds.
const SPREAD: f64 = 3.5;
const LEAST_SPREAD_S: f64 = 30.0;

/// The chance that traffic makes a rider late, who is due in `due_ms` with `slack_ms` to spare.
pub fn late_chance(due_ms: f64, slack_ms: f64) -> f64 {
    let (due_s, slack_s) = (due_ms.max(0.0) / 1000.0, slack_ms / 1000.0);
    let margin = (slack_s + GRACE_S - OVERRUN * due_s) / (SPREAD * (due_s + LEAST_SPREAD_S).sqrt());
    1.0 / (1.0 + margin.exp())
}

/// How far a car has come through a plan.
#[derive(Clone, Copy)]
struct Progress {
    now_ms: f64,
    at_ms: f64,
    /// How many of the riders so far must be expected to arrive late.
    late: f64,
}

impl Progress {
    fn reach(self, stop: &Stop, leg_ms: f64) -> Self {
        let at_ms = (self.at_ms + leg_ms).max(stop.earliest_ms);
        let late =
            if stop.boarding < 0 { late_chance(at_ms - self.now_ms, stop.latest_ms - at_ms) } else { 0.0 };
        Self { at_ms, late: self.late + late, ..self }
    }

    fn reach_in_time(self, stop: &Stop, leg_ms: f64) -> Option<Self> {
        (self.at_ms + leg_ms <= stop.latest_ms && stop.earliest_ms <= stop.latest_ms)
            .then(|| self.reach(stop, leg_ms))
    }

    fn cost_ms(self, ride: &Ride) -> f64 {
        self.at_ms + self.late * ride.lateness_ms
    }
}

impl Plan {
    /// The cheapest insertion, and what it adds in driving and in riders who may arrive late.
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
        let (mut before, mut to_pickup_ms) =
            (Progress { now_ms, at_ms: now_ms, late: 0.0 }, time_ms(&pickup, car));
        for pickup_index in 0..=self.stops.len() {
            let mut carrying = before.reach_in_time(&ride.pickup, to_pickup_ms);
            let latest_ms =
                carrying.map_or(0.0, |boarded| boarded.at_ms) + direct_ms * ride.detour.0 + ride.detour.1;
            let end =
                Stop { point: ride.dropoff, boarding: -ride.pickup.boarding, earliest_ms: 0.0, latest_ms };
            let (mut others, mut to_dropoff_ms) = (aboard, direct_ms);
            for dropoff_index in pickup_index..=self.stops.len() {
                let Some(so_far) = carrying.filter(|_| others <= room) else { break };
                if let Some(dropped) = so_far.reach_in_time(&end, to_dropoff_ms)
                    && let Some(ended) = self.end_in_time(&legs, dropoff_index, dropped)
                    && best.is_none_or(|(best_ms, _)| ended.cost_ms(ride) < best_ms)
                {
                    let insertion = Insertion { revision: self.revision, pickup_index, dropoff_index };
                    best = Some((ended.cost_ms(ride), insertion));
                }
                if let Some((stop, own)) = self.stops.get(dropoff_index).zip(legs.get(dropoff_index)) {
                    let leg_ms =
                        if dropoff_index == pickup_index { own.to_pickup_ms } else { own.from_former_ms };
                    (carrying, to_dropoff_ms) = (so_far.reach_in_time(stop, leg_ms), own.to_dropoff_ms);
                    others += stop.boarding;
                }
            }
            if let Some((stop, own)) = self.stops.get(pickup_index).zip(legs.get(pickup_index)) {
                (before, to_pickup_ms) = (before.reach(stop, own.from_former_ms), own.to_pickup_ms);
                aboard += stop.boarding;
            }
        }
        best.map(|(cost_ms, insertion)| (cost_ms - before.cost_ms(ride), insertion))
    }

    /// The rest of the plan, if it goes on with the stop `first` after the ride's drop-off. None if a stop is late.
    fn end_in_time(&self, legs: &[Legs], first: usize, dropped: Progress) -> Option<Progress> {
        (first..self.stops.len()).try_fold(dropped, |so_far, at| {
            let leg_ms = if at == first { legs[at].to_dropoff_ms } else { legs[at].from_former_ms };
            so_far.reach_in_time(&self.stops[at], leg_ms)
        })
    }
}

impl Index {
    /// Each car's cheapest insertion, for the cars in range to whose plans the ride adds least.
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
