//! What the gate remembers of each driver's last ping, in 40 bytes.

use std::hash::{BuildHasher, RandomState};
use std::hint::black_box;

use hashbrown::HashTable;

use crate::geo::Point;
use crate::grammar::ping::Status;
use crate::index::PREFETCHED;

const UNITS_PER_DEGREE: f64 = 1e7;

#[derive(Clone, Copy, Default)]
pub struct LastPing {
    /// A hash of the driver's id. In a fleet of two million, the chance of any collision is one in ten
    /// million.
    key: u64,
    pub at_ms: i64,
    pub sequence: u16,
    /// How far the phone's clock is off: see `clock::offset_ms`.
    pub clock_offset_ms: i32,
    pub route: u32,
    pub status: Option<Status>,
    /// The last accurate position, to a centimetre, and how long before `at_ms` it was taken.
    fix: [i32; 2],
    fix_age_ms: u32,
    is_recent: bool,
}

impl LastPing {
    pub fn fix_since(&self, since_ms: i64) -> Option<Point> {
        let [latitude, longitude] = self.fix.map(|units| f64::from(units) / UNITS_PER_DEGREE);
        let is_fresh = self.fix != [0, 0] && self.at_ms - i64::from(self.fix_age_ms) >= since_ms;
        is_fresh.then_some(Point { latitude, longitude })
    }

    /// Forgets the ping's times. The route stays, so that matchers are still told when the driver leaves
    /// them.
    pub fn forget_times(&mut self) {
        (self.at_ms, self.clock_offset_ms, self.fix) = (0, 0, [0, 0]);
    }

    /// Advances to a ping that is at least as new. `fix` is its position, if that is accurate.
    pub fn advance(&mut self, at_ms: i64, fix: Option<Point>) {
        self.fix_age_ms = self.fix_age_ms.saturating_add((at_ms - self.at_ms).try_into().unwrap_or(u32::MAX));
        self.at_ms = at_ms;
        if let Some(fix) = fix {
            self.fix =
                [fix.latitude, fix.longitude].map(|degrees| (degrees * UNITS_PER_DEGREE).round() as i32);
            self.fix_age_ms = 0;
        }
    }
}

#[derive(Default)]
pub struct Memo {
    hasher: RandomState,
    /// Indexes into `pings`. A table of the entries themselves would leave up to half of its memory unused.
    table: HashTable<u32>,
    pings: Vec<LastPing>,
    /// How many drivers have pinged since the last `forget`.
    pub recent: usize,
}

impl Memo {
    pub fn key_of(&self, driver_id: &str) -> u64 {
        self.hasher.hash_one(driver_id)
    }

    /// Reads the drivers' likely entries all at once, so that the processor fetches them in parallel.
    pub fn prefetch(&self, keys: impl Iterator<Item = u64>) {
        let mut likely = [0; PREFETCHED];
        for (at, key) in likely.iter_mut().zip(keys) {
            *at = self.table.iter_hash(key).next().copied().unwrap_or(0);
        }
        for last in likely.iter().filter_map(|&at| self.pings.get(at as usize)) {
            black_box((last.key, last.is_recent));
        }
    }

    /// The driver's entry, and whether there was one before.
    pub fn entry(&mut self, key: u64) -> (&mut LastPing, bool) {
        let pings = &mut self.pings;
        let known = self.table.find(key, |&at| pings[at as usize].key == key).copied();
        let at = known.unwrap_or_else(|| {
            pings.push(LastPing { key, ..LastPing::default() });
            *self.table.insert_unique(key, pings.len() as u32 - 1, |&at| pings[at as usize].key).get()
        });
        let last = &mut pings[at as usize];
        self.recent += usize::from(!std::mem::replace(&mut last.is_recent, true));
        (last, known.is_some())
    }

    /// Drops the drivers who have not pinged since the last call.
    pub fn forget(&mut self) {
        let (pings, before) = (&mut self.pings, self.table.len());
        pings.retain_mut(|last| std::mem::take(&mut last.is_recent));
        self.recent = 0;
        if pings.len() < before {
            self.table.clear();
            for (at, last) in pings.iter().enumerate() {
                self.table.insert_unique(last.key, at as u32, |&at| pings[at as usize].key);
            }
        }
    }
}
