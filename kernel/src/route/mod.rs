//! Re-keys pings by cell, keeps each driver's in order, and picks the partitions that must see each.

mod clock;
pub mod hexagons;
mod memo;
mod routes;
pub mod visits;

use h3o::CellIndex;

use self::hexagons::{Hexagon, Hexagons};
use self::memo::Memo;
use self::routes::Routes;
pub use self::routes::{Partitioner, Route};
use self::visits::{Fix, Times, Visits};
use crate::geo::Point;
use crate::grammar::located::Stamp;
use crate::grammar::ping::{Coordinate, Names, Ping, Status};
use crate::grammar::{Checked, located, times};
use crate::index::PREFETCHED;

/// A receiver's course means nothing below this speed.
const SLOWEST_WITH_HEADING_MPS: f64 = 1.0;
/// Hosts' clocks that are kept within a second of the true time differ by no more than this.
pub const CLOCKS_APART_MS: i64 = 2000;

pub struct Rules {
    pub partitions: u16,
    pub ttl_ms: i64,
    pub max_accuracy_m: f64,
    pub default_product: String,
}

#[derive(Default)]
pub struct Counts {
    pub out_of_order: usize,
    pub stale: usize,
    pub inaccurate: usize,
    pub ignored_fields: usize,
}

pub enum Outcome<'r> {
    /// A record for `driver-locations`. The first partition is its home.
    Routed {
        cell: Option<CellIndex>,
        value: &'r [u8],
        partitions: &'r [u16],
    },
    /// Older than the driver's last.
    Dropped,
    Refused(String),
}

/// A ping from a phone's buffer.
pub struct Late {
    pub driver_id: String,
    pub stamp: Stamp,
    pub clock_offset_ms: i32,
    /// None unless it is accurate.
    pub point: Option<Point>,
}

/// A valid ping, with all that can be known of it without its driver's last.
struct Arrival<'v> {
    ping: Ping<'v>,
    point: Option<Point>,
    hexagon: Option<Hexagon>,
    /// Filled in for a whole group at once.
    cell: Option<CellIndex>,
    memo_key: u64,
    received_ms: i64,
}

pub struct PingRouter {
    rules: Rules,
    default_products: Names<'static>,
    memo: Memo,
    hexagons: Hexagons,
    routes: Routes,
    pub counts: Counts,
    /// Those that a newer ping overtook, and those whose status changed. The caller takes them.
    pub late: Vec<Late>,
    /// None without zones.
    pub visits: Option<Visits>,
    value: Vec<u8>,
    partitions: Vec<u16>,
}

impl PingRouter {
    pub fn new(rules: Rules) -> Self {
        let (memo, hexagons, routes, counts, late, value, partitions) = Default::default();
        let default_products = Names::new(vec![rules.default_product.as_str().into()]);
        Self {
            rules,
            default_products,
            memo,
            hexagons,
            routes,
            counts,
            late,
            visits: None,
            value,
            partitions,
        }
    }

    /// Call when the partitioner changes.
    pub fn reset_routes(&mut self, patch_mask: u64) {
        self.routes.reset(patch_mask);
    }

    pub fn recent_drivers(&self) -> usize {
        self.memo.recent
    }

    pub fn forget(&mut self) {
        self.memo.forget();
    }

    /// Routes records in order. Each has a tag of the caller's, a value and a time. `each` gets the tag back.
    ///
    /// A large fleet does not fit the processor's cache, so drivers are looked up `PREFETCHED` at a time.
    pub fn route_all<'v, R, P: Partitioner>(
        &mut self,
        mut records: impl Iterator<Item = (R, Option<&'v [u8]>, i64)>,
        now_ms: i64,
        partitioner: &P,
        mut each: impl FnMut(R, Outcome),
    ) -> Result<(), P::Error> {
        let default_products = self.default_products.clone();
        let (mut tags, mut group) = (Vec::with_capacity(PREFETCHED), Vec::with_capacity(PREFETCHED));
        loop {
            for (tag, value, record_ms) in records.by_ref().take(PREFETCHED) {
                let received_ms = times::received_ms(record_ms, now_ms);
                tags.push(tag);
                group.push(self.read(value, received_ms, &default_products));
            }
            // This loop and `prefetch` do little but wait for memory, so many of their waits overlap.
            for arrival in group.iter_mut().flatten() {
                arrival.cell = arrival.point.and_then(|point| self.hexagons.cell(point, arrival.hexagon));
            }
            self.memo.prefetch(group.iter().flatten().map(|arrival| arrival.memo_key));
            for (tag, read) in tags.drain(..).zip(&mut group) {
                let outcome = match read {
                    Ok(arrival) => self.admit(arrival, now_ms, partitioner)?,
                    Err(reason) => Outcome::Refused(std::mem::take(reason)),
                };
                each(tag, outcome);
            }
            if group.len() < PREFETCHED {
                return Ok(());
            }
            group.clear();
        }
    }

    #[inline]
    fn read<'v>(
        &self,
        value: Option<&'v [u8]>,
        received_ms: i64,
        products: &'v Names,
    ) -> Checked<Arrival<'v>> {
        let mut ping = Ping::read(value)?;
        ping.products.get_or_insert_with(|| products.borrowed());
        let point = position(&ping)?;
        let hexagon = point.and_then(|point| self.hexagons.around(point));
        Ok(Arrival {
            point,
            hexagon,
            cell: None,
            memo_key: self.memo.key_of(&ping.driver_id),
            received_ms,
            ping,
        })
    }

    fn admit<P: Partitioner>(
        &mut self,
        arrival: &mut Arrival,
        now_ms: i64,
        partitioner: &P,
    ) -> Result<Outcome<'_>, P::Error> {
        let Arrival { ref mut ping, mut point, mut cell, memo_key, received_ms, .. } = *arrival;
        self.counts.ignored_fields += ping.ignored_fields;
        let (rules, routes) = (&self.rules, &mut self.routes);
        let (last, is_known) = self.memo.entry(memo_key);
        if last.at_ms > now_ms + CLOCKS_APART_MS {
            // This host's clock was fast, and has been put right.
            last.forget_times();
        }
        let stated_ms = ping.timestamp.unwrap_or(received_ms);
        let is_accurate = ping.accuracy_m.is_none_or(|metres| metres <= rules.max_accuracy_m);
        let good_point = point.filter(|_| is_accurate && ping.status != Some(Status::Offline));
        let late = |ping: &Ping, at_ms, sequence, offset_ms| Late {
            driver_id: ping.driver_id.to_string(),
            stamp: Stamp { at_ms, sequence, status: ping.status },
            clock_offset_ms: clock::notable(offset_ms),
            point: good_point,
        };
        let Some(at_ms) = clock::time_in_order(last, stated_ms, received_ms) else {
            self.counts.out_of_order += 1;
            // A ping that Kafka received before the last one is not from a buffer. It was only overtaken by a
            // ping on another partition.
            if received_ms >= last.at_ms {
                self.late.push(late(ping, stated_ms - clock::lead_ms(last), 0, last.clock_offset_ms));
            }
            return Ok(Outcome::Dropped);
        };
        self.counts.stale += usize::from(now_ms - at_ms > rules.ttl_ms);

        let mut error_m = ping.accuracy_m.unwrap_or(0.0);
        if !is_accurate && let Some(fix) = point.and(last.fix_since(at_ms - rules.ttl_ms)) {
            self.counts.inaccurate += 1;
            (point, cell, ping.heading, error_m) = (Some(fix), fix.cell(), None, 0.0);
            [ping.latitude, ping.longitude] = [fix.latitude, fix.longitude].map(Coordinate::new).map(Some);
        }
        let route = match cell {
            Some(cell) => routes.of_cell(cell, partitioner)?,
            None if is_known => last.route,
            None => routes.number_of(vec![partitioner.partition_of(&ping.driver_id)?]),
        };

        // The matchers that the driver has just left get this ping too. If an unknown driver goes offline,
        // all matchers get it.
        self.partitions.clear();
        self.partitions.extend(routes.get(route));
        let is_new = |partition: &u16| !routes.get(route).contains(partition);
        if is_known && last.route != route {
            self.partitions.extend(routes.get(last.route).iter().copied().filter(is_new));
        } else if !is_known && ping.status == Some(Status::Offline) {
            self.partitions.extend((0..rules.partitions).filter(is_new));
        }

        last.sequence = if is_known && at_ms == last.at_ms { last.sequence.saturating_add(1) } else { 0 };
        last.clock_offset_ms = clock::offset_ms(is_known.then_some(last), stated_ms, at_ms, received_ms);
        // A buffer's pings may go to several partitions at once, and be read there in any order.
        let is_buffered = last.sequence > 0 || clock::is_delayed(last, stated_ms, received_ms);
        if is_known && is_buffered && ping.status.is_some() && ping.status != last.status {
            self.late.push(late(ping, at_ms, last.sequence, last.clock_offset_ms));
        }
        (last.route, last.status) = (route, ping.status);
        last.advance(at_ms, point.filter(|_| is_accurate));

        ping.timestamp = Some(at_ms);
        ping.heading =
            ping.heading.filter(|_| ping.speed_mps.is_none_or(|speed| speed >= SLOWEST_WITH_HEADING_MPS));
        self.value.clear();
        located::write(&mut self.value, ping, cell, last.sequence, clock::notable(last.clock_offset_ms));
        if let Some(visits) = &mut self.visits {
            let sent_ms = at_ms - i64::from(last.clock_offset_ms.min(0));
            let to_fix = |point| Fix { point, error_m, is_coarse: error_m > rules.max_accuracy_m };
            let fix = point.filter(|_| ping.status != Some(Status::Offline)).map(to_fix);
            visits.see(ping, fix, Times { sent_ms, received_ms }, &self.value);
        }
        Ok(Outcome::Routed { cell, value: &self.value, partitions: &self.partitions })
    }
}

/// None only for a driver who goes offline without saying where.
fn position(ping: &Ping) -> Checked<Option<Point>> {
    match ping.degrees() {
        (Some(0.0), Some(0.0)) => Err("position is 0, 0: a receiver without a fix".into()),
        (Some(latitude), Some(longitude)) => Ok(Some(Point { latitude, longitude })),
        (None, None) if ping.status == Some(Status::Offline) => Ok(None),
        (None, _) => Err("latitude is missing".into()),
        (_, None) => Err("longitude is missing".into()),
    }
}
