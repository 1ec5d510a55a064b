//! Each driver's newest ping, found by id or by slot.

use std::hash::BuildHasher;
use std::hint::black_box;
use std::sync::Arc;

use compact_str::CompactString;
use h3o::CellIndex;
use hashbrown::{DefaultHashBuilder, HashMap, HashTable};
use slab::Slab;
use smallvec::SmallVec;

use super::CellStore;
use super::grid::Cell;
use super::vehicle::Vehicle;
use crate::geo::Point;
use crate::grammar::located::Stamp;
use crate::grammar::ping::Status;

pub const PREFETCHED: usize = 32;

/// Whether a ride has the driver, and which statuses in the driver's pings that ride must be told of.
#[derive(Clone, Copy, Default)]
pub struct Hold(u8);

impl Hold {
    /// No ride has the driver, and no ride may take the driver.
    pub const SUSPENDED: Self = Self(1 << 7);
    const TAKES_NEXT: u8 = 1 << 6;

    pub fn watching(statuses: impl IntoIterator<Item = Status>) -> Self {
        Self(statuses.into_iter().fold(1, |bits, status| bits | 2 << status as u8))
    }

    pub fn is_held(self) -> bool {
        self.0 != 0
    }

    pub fn watches_any(self) -> bool {
        self.0 & !Self::TAKES_NEXT > 1 && !self.is_suspension()
    }

    /// Near the end of the trip, the driver may be given a next ride.
    pub fn takes_next(self) -> bool {
        self.0 & Self::TAKES_NEXT != 0
    }

    pub(super) fn taking_next(self) -> Self {
        Self(self.0 | Self::TAKES_NEXT)
    }

    pub fn is_suspension(self) -> bool {
        self.0 == Self::SUSPENDED.0
    }

    pub fn watches(self, status: Status) -> bool {
        self.0 & 2 << status as u8 != 0
    }
}

/// A driver takes 72 bytes, plus the id if that is over 24 bytes. To keep it so small, the parts of the
/// `Stamp` are separate fields, which avoids that struct's padding.
pub struct Driver {
    pub id: CompactString,
    pub point: Point,
    /// None while the driver is offline.
    pub cell: Option<CellIndex>,
    pub vehicle: Arc<Vehicle>,
    pub at_ms: i64,
    pub sequence: u16,
    pub status: Option<Status>,
    pub hold: Hold,
    /// NaN if it is unknown.
    pub heading: f32,
}

impl Driver {
    pub fn stamp(&self) -> Stamp {
        Stamp { at_ms: self.at_ms, sequence: self.sequence, status: self.status }
    }

    pub fn is_busy(&self) -> bool {
        self.hold.is_held() || self.status == Some(Status::OnTrip)
    }

    /// Neither offline nor silent.
    pub fn is_present(&self, fresh_since_ms: i64) -> bool {
        self.cell.is_some() && self.at_ms >= fresh_since_ms
    }

    pub fn is_free(&self, fresh_since_ms: i64) -> bool {
        self.is_present(fresh_since_ms) && !self.is_busy()
    }
}

#[derive(Default)]
pub struct Table {
    hasher: DefaultHashBuilder,
    by_id: HashTable<u32>,
    pub drivers: Slab<Driver>,
    vehicles: HashMap<Vec<u8>, Arc<Vehicle>>,
}

impl Table {
    pub fn slot_of(&self, id: &str) -> Option<u32> {
        self.by_id.find(self.hasher.hash_one(id), |&slot| self.drivers[slot as usize].id == id).copied()
    }

    pub fn insert(&mut self, driver: Driver) -> u32 {
        let hash = self.hasher.hash_one(driver.id.as_str());
        let slot = self.drivers.insert(driver) as u32;
        self.by_id
            .insert_unique(hash, slot, |&slot| self.hasher.hash_one(self.drivers[slot as usize].id.as_str()));
        slot
    }

    pub fn remove(&mut self, slot: u32) -> Driver {
        let driver = self.drivers.remove(slot as usize);
        if let Ok(entry) =
            self.by_id.find_entry(self.hasher.hash_one(driver.id.as_str()), |&each| each == slot)
        {
            entry.remove();
        }
        driver
    }

    /// The drivers in a cell, with their slots. A cell that is not in the cache is scanned in the store.
    pub fn drivers_in<'t, S: CellStore>(
        &'t self,
        cell: Option<&mut Cell>,
        store: &S,
    ) -> Result<impl Iterator<Item = (u32, &'t Driver)>, S::Error> {
        let mut members: &[u32] = &[];
        if let Some(cell) = cell {
            if cell.members.is_none() {
                let mut scanned = SmallVec::with_capacity(cell.population as usize);
                let is_here = |&slot: &u32| self.drivers[slot as usize].cell == Some(cell.index);
                store.scan(cell.index, |id| scanned.extend(self.slot_of(id).filter(is_here)))?;
                cell.members = Some(scanned);
            }
            members = cell.members.as_deref().unwrap_or_default();
        }
        self.prefetch(members.iter().copied());
        Ok(members.iter().map(|&slot| (slot, &self.drivers[slot as usize])))
    }

    pub fn shared_vehicle(&mut self, json: &[u8]) -> Arc<Vehicle> {
        self.vehicles.entry_ref(json).or_insert_with(|| Arc::new(Vehicle::read(json))).clone()
    }

    /// Reads the drivers all at once, so that the processor fetches those that it has not cached in parallel.
    pub fn prefetch(&self, slots: impl Iterator<Item = u32>) {
        for driver in slots.take(PREFETCHED).map(|slot| &self.drivers[slot as usize]) {
            black_box((driver.id.len(), driver.point.longitude, driver.status));
        }
    }

    /// Prefetches the slots that are probably these drivers'. They are found by hash alone. Each step has a loop
    /// of its own, since the shorter a loop is, the more of its waits for memory overlap.
    pub fn prefetch_ids<'i>(&self, ids: impl Iterator<Item = &'i str>) {
        let hashes: SmallVec<[u64; PREFETCHED]> = ids.map(|id| self.hasher.hash_one(id)).collect();
        let likely = hashes.iter().filter_map(|&hash| self.by_id.iter_hash(hash).next().copied());
        self.prefetch(likely.collect::<SmallVec<[u32; PREFETCHED]>>().into_iter());
    }

    pub fn drop_unused_vehicles(&mut self) {
        self.vehicles.retain(|_, vehicle| Arc::strong_count(vehicle) > 1);
    }
}
