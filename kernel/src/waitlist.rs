//! Rides that found no driver. A driver who turns up free near them wakes one, so that waiting costs no searches.

use std::collections::VecDeque;

use compact_str::CompactString;
use h3o::CellIndex;
use hashbrown::{HashMap, HashSet};

use crate::geo::{BLOCK_RADIUS_M, BLOCK_RESOLUTION, Origin, Point, ancestor, arc_to_chord};
use crate::index::{Driver, FreeAt, Index, Needs};
use crate::rings::{Outward, Step};

pub struct Waiter {
    pub ride_id: CompactString,
    pub point: Point,
    pub excluded: Vec<String>,
    pub needs: Needs,
    /// When several rides are in a driver's range, this is added to each ride's distance. The ride with the
    /// least sum is woken.
    pub handicap_m: f64,
    /// Whether a driver near the end of a trip will do.
    pub chains: bool,
}

/// A block and a product.
type Market = (CellIndex, CompactString);
/// A market, and the bits of its rides' radius.
type Line = (Market, u64);

struct Queue {
    waiters: Vec<Waiter>,
    radius_m: f64,
    /// The blocks from which a driver may be in range.
    reach: Vec<CellIndex>,
}

#[derive(Default)]
pub struct Waitlist {
    queues: HashMap<Line, Queue>,
    /// Each ride's queue, and its position in it.
    rides: HashMap<CompactString, (Line, usize)>,
    /// For a driver's block and product, the blocks and radii of the queues that the driver may serve.
    watchers: HashMap<Market, Vec<(CellIndex, u64)>>,
    /// The slots of drivers to look at, each once.
    noticed: VecDeque<u32>,
    is_noticed: HashSet<u32>,
}

impl Waitlist {
    /// A ride that already waits is replaced.
    pub fn add(&mut self, waiter: Waiter, cell: CellIndex, product: &str, radius_m: f64) {
        self.remove(&waiter.ride_id);
        let block = ancestor(cell, BLOCK_RESOLUTION);
        let line: Line = ((block, product.into()), radius_m.to_bits());
        let queue = self.queues.entry(line.clone()).or_insert_with(|| {
            let reach = blocks_within(block, radius_m + BLOCK_RADIUS_M);
            for &near in &reach {
                self.watchers.entry((near, product.into())).or_default().push((block, line.1));
            }
            Queue { waiters: Vec::new(), radius_m: arc_to_chord(radius_m), reach }
        });
        self.rides.insert(waiter.ride_id.clone(), (line, queue.waiters.len()));
        queue.waiters.push(waiter);
    }

    pub fn remove(&mut self, ride_id: &str) {
        let Some((line, at)) = self.rides.remove(ride_id) else { return };
        let Some(queue) = self.queues.get_mut(&line) else { return };
        queue.waiters.swap_remove(at);
        if let Some(moved) = queue.waiters.get(at).and_then(|moved| self.rides.get_mut(&moved.ride_id)) {
            moved.1 = at;
        }
        if queue.waiters.is_empty() {
            for near in std::mem::take(&mut queue.reach) {
                self.watchers.entry((near, line.0.1.clone())).and_replace_entry_with(|_, mut blocks| {
                    blocks.retain(|&watched| watched != (line.0.0, line.1));
                    (!blocks.is_empty()).then_some(blocks)
                });
            }
            self.queues.remove(&line);
        }
    }

    pub(crate) fn notice(&mut self, slot: u32, driver: &Driver) {
        let may_serve = !self.rides.is_empty()
            && (!driver.is_busy() || driver.hold.takes_next())
            && self.queues_near(driver).next().is_some();
        if may_serve && self.is_noticed.insert(slot) {
            self.noticed.push_back(slot);
        }
    }

    fn queues_near(&self, driver: &Driver) -> impl Iterator<Item = &Queue> {
        let block = driver.cell.map(|cell| ancestor(cell, BLOCK_RESOLUTION));
        let markets =
            driver.vehicle.products.iter().filter_map(move |product| Some((block?, product.clone())));
        markets.flat_map(move |market| {
            let watching = self.watchers.get(&market).into_iter().flatten();
            watching.filter_map(move |&(block, radius)| self.queues.get(&((block, market.1.clone()), radius)))
        })
    }

    fn first_in_line(&self, driver: &Driver, after_trip: Option<FreeAt>) -> Option<CompactString> {
        let FreeAt { point, left_m } = after_trip.unwrap_or(FreeAt { point: driver.point, left_m: 0.0 });
        let origin = Origin::new(point);
        let in_range = self.queues_near(driver).flat_map(|queue| {
            let measured = queue.waiters.iter().map(|waiter| (left_m + origin.chord_m(waiter.point), waiter));
            measured.filter(|(chord_m, _)| *chord_m <= queue.radius_m)
        });
        let willing = in_range.filter(|(_, waiter)| {
            (waiter.chains || after_trip.is_none())
                && driver.vehicle.meets(&waiter.needs)
                && !waiter.excluded.iter().any(|id| driver.id == id)
        });
        let first = willing.min_by(|a, b| (a.0 + a.1.handicap_m).total_cmp(&(b.0 + b.1.handicap_m)));
        first.map(|(_, waiter)| waiter.ride_id.clone())
    }
}

impl Index {
    /// If a driver has turned up for a waiting ride, takes that ride off the waitlist and returns both.
    pub fn wake<E>(
        &mut self,
        fresh_since_ms: i64,
        is_reserved: impl Fn(&str) -> Result<bool, E>,
    ) -> Result<Option<(CompactString, CompactString)>, E> {
        while let Some(slot) = self.waitlist.noticed.pop_front() {
            self.waitlist.is_noticed.remove(&slot);
            if let Some(driver) = self.table.drivers.get(slot as usize)
                && driver.is_present(fresh_since_ms)
                && let after_trip = self.trip_ends.near(driver)
                && (after_trip.is_some() || !driver.is_busy())
                && !is_reserved(&driver.id)?
                && let Some(ride_id) = self.waitlist.first_in_line(driver, after_trip)
            {
                self.waitlist.remove(&ride_id);
                return Ok(Some((ride_id, driver.id.clone())));
            }
        }
        Ok(None)
    }
}

fn blocks_within(block: CellIndex, metres: f64) -> Vec<CellIndex> {
    let mut outward = Outward::<()>::new(Point::centre_of(block), block);
    let steps = std::iter::from_fn(|| outward.next(metres));
    steps.filter_map(|step| if let Step::Block(block) = step { Some(block) } else { None }).collect()
}
