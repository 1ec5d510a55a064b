//! Follows the drivers in zones, and picks the few of their pings that the zones must hear of.

use std::hash::BuildHasher;

use compact_str::CompactString;
use hashbrown::HashMap;

use crate::boundaries::Boundaries;
use crate::geo::Point;
use crate::grammar::ping::Ping;

#[derive(Clone, Copy)]
pub struct Timing {
    /// A silence of this length ends a visit.
    pub grace_ms: i64,
    /// How often the newest pings are passed on. A zone hears of a driver at least once in three of these.
    pub period_ms: i64,
}

#[derive(Clone, Copy)]
pub struct Times {
    /// When the ping was taken, by the stages' clocks as nearly as is known.
    pub sent_ms: i64,
    pub received_ms: i64,
}

/// Where a ping puts its driver.
#[derive(Clone, Copy)]
pub struct Fix {
    pub point: Point,
    /// The accuracy that the phone states, or 0.
    pub error_m: f64,
    /// The error is over `max_accuracy_m`.
    pub is_coarse: bool,
}

#[derive(Clone)]
pub struct Sighting {
    pub zone: usize,
    /// The times of the first ping in the driver's unbroken run of pings in the zone.
    pub first: Times,
    pub last: Times,
    /// None if the zone's edge lies within the fix's error.
    pub is_inside: Option<bool>,
    /// A value of `driver-locations`.
    pub ping: Vec<u8>,
}

struct Visit {
    newest: Sighting,
    reported_ms: i64,
    /// Some fix was surely inside.
    has_entered: bool,
    /// A hash of the status and the vehicle. Any change in those is reported.
    state: u64,
}

pub struct Visits {
    areas: Boundaries,
    /// Each zone's timing, and the period in which the zone was last flushed.
    timings: Vec<(Timing, i64)>,
    open: HashMap<CompactString, Visit>,
    /// The sightings to report, each with its driver. The caller takes them.
    pub news: Vec<(CompactString, Sighting)>,
}

impl Visits {
    /// Takes a timing for each area.
    pub fn new(areas: Boundaries, timings: impl Iterator<Item = Timing>) -> Self {
        Self {
            areas,
            timings: timings.map(|timing| (timing, 0)).collect(),
            open: HashMap::new(),
            news: Vec::new(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.open.is_empty() && self.news.is_empty()
    }

    /// The zone that a fix concerns, and whether the driver is surely in it.
    ///
    /// A fix never takes a driver out of a zone that lies within its error. A coarse fix brings a driver in
    /// only if its whole error lies in the zone.
    fn place(&self, fix: Fix, visited: Option<usize>) -> Option<(usize, bool)> {
        let holding = self.areas.holding(fix.point);
        let has_left = visited.is_some() && holding.is_none() && fix.error_m > 0.0;
        if !(fix.is_coarse || has_left) {
            return holding.map(|zone| (zone, true));
        }
        let near = self.areas.with_edge_within(fix.point, fix.error_m);
        if let Some(zone) = holding.filter(|zone| !near.contains(zone)) {
            return Some((zone, true));
        }
        // The zone may know a driver whom this gate does not, as after its restart.
        let likeliest = || holding.or(near.first().copied()).filter(|_| fix.is_coarse);
        visited.filter(|zone| near.contains(zone)).or_else(likeliest).map(|zone| (zone, false))
    }

    /// `fix` is None for a driver who is offline.
    pub fn see(&mut self, ping: &Ping, fix: Option<Fix>, last: Times, value: &[u8]) {
        let id = &*ping.driver_id;
        let visited = self.open.get(id).map(|visit| visit.newest.zone);
        let place = fix.and_then(|fix| self.place(fix, visited));
        if place.is_none() && visited.is_none() {
            return;
        }
        let is_inside = |zone: usize| match place {
            Some((placed, is_sure)) if placed == zone => is_sure.then_some(true),
            _ => Some(false),
        };
        let state = self.open.hasher().hash_one((ping.status, &ping.products, ping.seats, &ping.attributes));
        if let Some(visit) = self.open.get_mut(id) {
            let (timing, _) = self.timings[visit.newest.zone];
            let was_reported = visit.reported_ms == visit.newest.last.sent_ms;
            if last.sent_ms - visit.newest.last.sent_ms < timing.grace_ms {
                let newest = &mut visit.newest;
                let was_inside = std::mem::replace(&mut newest.is_inside, is_inside(newest.zone));
                newest.last = last;
                newest.ping.clear();
                newest.ping.extend(value);
                if newest.is_inside == Some(true) && !std::mem::replace(&mut visit.has_entered, true) {
                    // The place in a queue counts from the first fix that was surely inside.
                    newest.first = last;
                }
                let is_overdue = last.sent_ms - visit.reported_ms >= 2 * timing.period_ms;
                if newest.is_inside != was_inside || state != visit.state || is_overdue {
                    (visit.reported_ms, visit.state) = (last.sent_ms, state);
                    self.news.push((id.into(), newest.clone()));
                }
                if newest.is_inside != Some(false) {
                    return;
                }
            } else if !was_reported {
                self.news.push((id.into(), visit.newest.clone()));
            }
            self.open.remove(id);
        }
        if let Some((zone, _)) = place {
            let newest = Sighting { zone, first: last, last, is_inside: is_inside(zone), ping: value.into() };
            self.news.push((id.into(), newest.clone()));
            let has_entered = newest.is_inside.is_some();
            self.open.insert(id.into(), Visit { newest, reported_ms: last.sent_ms, has_entered, state });
        }
    }

    /// Once in each of a zone's periods, reports the zone's unreported pings, and forgets its silent drivers.
    pub fn flush(&mut self, now_ms: i64) {
        let begins = |(timing, period): &mut (Timing, i64)| {
            let now = now_ms / timing.period_ms.max(1);
            std::mem::replace(period, now) != now
        };
        let is_due: Vec<bool> = self.timings.iter_mut().map(begins).collect();
        if !is_due.contains(&true) {
            return;
        }
        self.open.retain(|id, visit| {
            let Sighting { zone, last, .. } = visit.newest;
            if is_due[zone] && std::mem::replace(&mut visit.reported_ms, last.sent_ms) != last.sent_ms {
                self.news.push((id.clone(), visit.newest.clone()));
            }
            !is_due[zone] || (now_ms - last.received_ms).abs() < self.timings[zone].0.grace_ms
        });
    }
}
