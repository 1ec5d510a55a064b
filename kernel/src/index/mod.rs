//! Where each driver last was, and who is held.

mod grid;
mod table;
mod trip_ends;
mod vehicle;

use compact_str::CompactString;
use h3o::CellIndex;
use hashbrown::HashMap;

use self::grid::Grid;
use self::table::Table;
pub use self::table::{Driver, Hold, PREFETCHED};
use self::trip_ends::TripEnds;
pub use self::trip_ends::{FreeAt, TripEnd};
pub use self::vehicle::Needs;
use crate::geo::Point;
use crate::grammar::Checked;
use crate::grammar::located::Located;
use crate::grammar::ping::Status;
use crate::insertion::Plan;
use crate::route::CLOCKS_APART_MS;
use crate::track::Fix;
use crate::track::recorder::Recorder;
use crate::waitlist::Waitlist;

const MAX_CACHED_DRIVERS: usize = 2_000_000;

/// A driver has entered or left a cell. The store must hear of it before the next search.
pub struct Move {
    pub cell: CellIndex,
    pub driver_id: CompactString,
    pub entered: bool,
}

impl Move {
    fn key(&self) -> (u64, &CompactString) {
        (self.cell.into(), &self.driver_id)
    }
}

/// The table of who is in which cell.
pub trait CellStore {
    type Error;

    fn scan(&self, cell: CellIndex, each_driver: impl FnMut(&str)) -> Result<(), Self::Error>;
}

pub struct Index {
    pub(crate) table: Table,
    pub(crate) grid: Grid,
    /// The holds, including those of drivers who are not in the table.
    holds: HashMap<CompactString, Hold>,
    pub(crate) trip_ends: TripEnds,
    /// Of the cars that may take one more shared ride.
    pub plans: HashMap<CompactString, Plan>,
    /// The offsets of the few drivers whose clock is off, by slot.
    clock_offsets: HashMap<u32, i32>,
    /// The time of the newest ping of all, or 0.
    pub newest_ms: i64,
    /// A ping dated after this was stamped by a host whose clock was fast.
    horizon_ms: i64,
    pub waitlist: Waitlist,
    pub recorder: Recorder,
    /// None without a store.
    moves: Option<Vec<Move>>,
    swept_to: usize,
}

impl Index {
    pub fn new(has_store: bool) -> Self {
        let (table, holds, trip_ends, clock_offsets, waitlist, recorder) = Default::default();
        Self {
            table,
            grid: Grid::new(has_store),
            holds,
            trip_ends,
            plans: HashMap::new(),
            clock_offsets,
            newest_ms: 0,
            horizon_ms: i64::MAX,
            waitlist,
            recorder,
            moves: has_store.then(Vec::new),
            swept_to: 0,
        }
    }

    /// Call before `update` and `sweep`, so that pings with a future time cannot hide later pings.
    pub fn set_time(&mut self, now_ms: i64) {
        self.horizon_ms = now_ms.saturating_add(CLOCKS_APART_MS);
        self.newest_ms = self.newest_ms.min(self.horizon_ms);
    }

    pub fn known_drivers(&self) -> usize {
        self.table.drivers.len()
    }

    pub fn driver(&self, id: &str) -> Option<&Driver> {
        self.table.slot_of(id).map(|slot| &self.table.drivers[slot as usize])
    }

    pub fn clock_offset_ms(&self, id: &str) -> i32 {
        self.table.slot_of(id).and_then(|slot| self.clock_offsets.get(&slot)).copied().unwrap_or(0)
    }

    /// Stores values of `driver-locations` in order. Each has a tag of the caller's. `each` gets the tag back
    /// with a ping that its driver's hold must be told of, or with the reason why a value is refused.
    pub fn update_all<'v, R>(
        &mut self,
        mut records: impl Iterator<Item = (R, &'v [u8])>,
        mut each: impl FnMut(R, Checked<&Located>),
    ) {
        let mut group = Vec::with_capacity(PREFETCHED);
        loop {
            group.extend(records.by_ref().take(PREFETCHED).map(|(tag, value)| (tag, Located::read(value))));
            let is_last = group.len() < PREFETCHED;
            let pings = group.iter().flat_map(|(_, read)| read);
            self.table.prefetch_ids(pings.map(|ping| ping.driver_id.as_str()));
            for (tag, read) in group.drain(..) {
                match read {
                    Ok(ping) if self.update(&ping) => each(tag, Ok(&ping)),
                    Ok(_) => {}
                    Err(reason) => each(tag, Err(reason)),
                }
            }
            if is_last {
                return;
            }
        }
    }

    /// Stores the ping, unless the driver's stored ping is at least as new.
    ///
    /// Returns whether the driver's hold must be told of the ping. It must if it watches for that status, or
    /// if the status has changed.
    pub fn update(&mut self, ping: &Located) -> bool {
        let known = self.table.slot_of(&ping.driver_id);
        let slot = known.unwrap_or_else(|| self.add(ping));
        let driver = &self.table.drivers[slot as usize];
        let is_watched = ping.stamp.status.is_some_and(|status| driver.hold.watches(status));
        if driver.hold.is_held()
            && let Some(point) = ping.point()
        {
            self.recorder.see(&ping.driver_id, Fix::new(ping.stamp, ping.clock_offset_ms, point));
        }
        let is_put_right = driver.at_ms > self.horizon_ms && ping.stamp.at_ms <= self.horizon_ms;
        if known.is_some() && ping.stamp <= driver.stamp() && !is_put_right {
            return is_watched;
        }
        // A driver who was swept from the table may have been offline. So `ON_TRIP` counts as a change.
        let has_changed =
            known.map_or(ping.stamp.status == Some(Status::OnTrip), |_| driver.status != ping.stamp.status);
        let is_news = driver.hold.watches_any() && has_changed;
        self.newest_ms = self.newest_ms.max(ping.stamp.at_ms);
        if ping.clock_offset_ms != 0 {
            self.clock_offsets.insert(slot, ping.clock_offset_ms);
        } else if !self.clock_offsets.is_empty() {
            self.clock_offsets.remove(&slot);
        }
        let (was_in, is_in) = (driver.cell, ping.place.map(|(_, cell)| cell));
        if *driver.vehicle.json != *ping.vehicle {
            self.table.drivers[slot as usize].vehicle = self.table.shared_vehicle(ping.vehicle);
        }
        if was_in != is_in {
            was_in.inspect(|&cell| self.record_move(cell, slot, false));
            is_in.inspect(|&cell| self.record_move(cell, slot, true));
        }
        let driver = &mut self.table.drivers[slot as usize];
        (driver.at_ms, driver.sequence, driver.status) =
            (ping.stamp.at_ms, ping.stamp.sequence, ping.stamp.status);
        driver.point = ping.point().unwrap_or_default();
        driver.cell = is_in;
        driver.heading = ping.heading.map_or(f32::NAN, |degrees| degrees as f32);
        self.waitlist.notice(slot, driver);
        is_watched || is_news
    }

    /// The default hold frees the driver.
    pub fn set_hold(&mut self, id: &str, hold: Hold, trip_end: Option<TripEnd>) {
        let hold = if trip_end.is_some() { hold.taking_next() } else { hold };
        self.trip_ends.set(id, trip_end);
        if hold.is_held() {
            self.holds.insert(id.into(), hold);
        } else {
            self.holds.remove(id);
        }
        if let Some(slot) = self.table.slot_of(id) {
            let driver = &mut self.table.drivers[slot as usize];
            driver.hold = hold;
            self.waitlist.notice(slot, driver);
        }
    }

    pub fn newest_fix(&self, id: &str) -> Option<Fix> {
        let online = self.driver(id).filter(|driver| driver.cell.is_some())?;
        Some(Fix::new(online.stamp(), self.clock_offset_ms(id), online.point))
    }

    /// Makes the waitlist consider the driver again, as it does after each ping.
    pub fn offer_to_waitlist(&mut self, id: &str) {
        if let Some(slot) = self.table.slot_of(id) {
            self.waitlist.notice(slot, &self.table.drivers[slot as usize]);
        }
    }

    /// Checks the next `most` slots, and removes the expired drivers. Returns whether a full pass has ended.
    ///
    /// A driver whose ping is dated over a TTL ahead is removed too, since that ping would expire too late.
    pub fn sweep(&mut self, fresh_since_ms: i64, most: usize) -> bool {
        let ttl_ms = self.horizon_ms.saturating_sub(fresh_since_ms).max(0);
        let credible = fresh_since_ms..=self.horizon_ms.saturating_add(ttl_ms);
        let end = self.table.drivers.capacity().min(self.swept_to.saturating_add(most));
        for slot in self.swept_to..end {
            if let Some(driver) =
                self.table.drivers.get(slot).filter(|driver| !credible.contains(&driver.at_ms))
            {
                if let Some(cell) = driver.cell {
                    self.record_move(cell, slot as u32, false);
                }
                self.table.remove(slot as u32);
                self.clock_offsets.remove(&(slot as u32));
            }
        }
        self.swept_to = if end < self.table.drivers.capacity() { end } else { 0 };
        if self.swept_to == 0 {
            self.grid.tidy(MAX_CACHED_DRIVERS);
            self.table.drop_unused_vehicles();
        }
        self.swept_to == 0
    }

    /// In the order of the store's keys, in which RocksDB takes them quickest. One key's moves keep their order.
    pub fn take_moves(&mut self) -> impl Iterator<Item = Move> {
        self.moves.iter_mut().flat_map(|moves| {
            moves.sort_by(|one, other| one.key().cmp(&other.key()));
            moves.drain(..)
        })
    }

    fn add(&mut self, ping: &Located) -> u32 {
        let vehicle = self.table.shared_vehicle(ping.vehicle);
        self.table.insert(Driver {
            id: ping.driver_id.clone(),
            point: Point::default(),
            cell: None,
            vehicle,
            at_ms: 0,
            sequence: 0,
            status: None,
            hold: self.holds.get(&*ping.driver_id).copied().unwrap_or_default(),
            heading: f32::NAN,
        })
    }

    fn record_move(&mut self, cell: CellIndex, slot: u32, entered: bool) {
        if entered {
            self.grid.enter(cell, slot);
        } else {
            self.grid.leave(cell, slot);
        }
        if let Some(moves) = &mut self.moves {
            moves.push(Move { cell, driver_id: self.table.drivers[slot as usize].id.clone(), entered });
        }
    }
}
