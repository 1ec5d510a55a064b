//! Collects the fixes of the drivers who have a ride, until the matcher reports them.

use compact_str::CompactString;
use hashbrown::HashMap;

use super::{Fix, MAX_FIXES, encode, tidy};

/// A crash loses the fixes of up to this time. Each report costs the dispatcher a write of the ride.
pub const REPORT_EVERY_MS: i64 = 120_000;
/// A phone that pings very often is reported sooner.
const MANY_FIXES: usize = 500;
/// Halo copies of one ping are this near each other.
const NEARBY_FIXES: usize = 4;

struct Recording {
    unsent: Vec<Fix>,
    newest: Option<Fix>,
    due_ms: i64,
}

impl Recording {
    fn take(&mut self) -> Vec<u8> {
        tidy(&mut self.unsent);
        encode(&std::mem::take(&mut self.unsent))
    }
}

#[derive(Default)]
pub struct Recorder(HashMap<CompactString, Recording>);

impl Recorder {
    /// Does nothing for a driver who is being recorded already.
    pub fn start(&mut self, id: &str, newest: Option<Fix>, now_ms: i64) {
        // A matcher that starts hears of all its drivers at once, and must not report them all at once.
        let hash = id.bytes().fold(0_u32, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x9E37_79B1));
        let due_ms = now_ms + REPORT_EVERY_MS - i64::from(hash) % REPORT_EVERY_MS;
        self.0.entry(id.into()).or_insert_with(|| Recording {
            unsent: Vec::from_iter(newest),
            newest,
            due_ms,
        });
    }

    pub fn stop(&mut self, id: &str) {
        self.0.remove(id);
    }

    pub fn see(&mut self, id: &str, fix: Fix) {
        let Some(own) = self.0.get_mut(id) else { return };
        if own.newest != Some(fix) && !own.unsent.iter().rev().take(NEARBY_FIXES).any(|&each| each == fix) {
            own.unsent.push(fix);
            own.newest = own.newest.filter(|newest| newest.at_ms > fix.at_ms).or(Some(fix));
        }
        if own.unsent.len() > 2 * MAX_FIXES {
            tidy(&mut own.unsent);
        }
    }

    pub fn newest(&self, id: &str) -> Option<Fix> {
        self.0.get(id)?.newest
    }

    /// The fixes that have not been taken yet.
    pub fn take(&mut self, id: &str) -> Vec<u8> {
        self.0.get_mut(id).map(Recording::take).unwrap_or_default()
    }

    /// Those of each driver whose report is due, in the order of the ids. A clock that steps back makes all due.
    pub fn take_due(&mut self, now_ms: i64, most: usize) -> Vec<(String, Vec<u8>)> {
        let is_due = |own: &Recording| {
            !(1..=REPORT_EVERY_MS).contains(&(own.due_ms - now_ms)) || own.unsent.len() >= MANY_FIXES
        };
        let mut due: Vec<_> =
            self.0.iter_mut().filter(|(_, own)| !own.unsent.is_empty() && is_due(own)).collect();
        due.sort_unstable_by_key(|(id, own)| (own.due_ms, *id));
        let report = |(id, own): (&CompactString, &mut Recording)| {
            own.due_ms = now_ms + REPORT_EVERY_MS;
            (id.to_string(), own.take())
        };
        due.into_iter().take(most).map(report).collect()
    }
}
