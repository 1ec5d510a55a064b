//! A car's track: its fixes, how they are stored, and the distance that they show.
//!
//! A track is a set. Any two parts of it can be merged, in any order and more than once, so the reports that
//! carry it may be late, overlap or repeat.

pub mod course;
mod line;
pub mod odometer;
pub mod recorder;
mod wild;

use integer_encoding::VarInt;

use self::course::Course;
use crate::geo::Point;
use crate::grammar::located::Stamp;

/// A longer track is thinned. At a ping every 4 s this is 80 minutes.
pub const MAX_FIXES: usize = 1200;
/// A shorter gap between two fixes counts as its straight line.
pub const LONG_GAP_MS: i64 = 60_000;
const UNITS_PER_DEGREE: f64 = 1e6;
const LATEST_MS: i64 = 1 << 53;

/// Where one ping put a car.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fix {
    at_ms: i64,
    sequence: u16,
    /// As in `Located`.
    clock_offset_ms: i32,
    place: [i32; 2],
}

impl Fix {
    pub fn new(stamp: Stamp, clock_offset_ms: i32, point: Point) -> Self {
        let place =
            [point.latitude, point.longitude].map(|degrees| (degrees * UNITS_PER_DEGREE).round() as i32);
        Self { at_ms: stamp.at_ms.clamp(0, LATEST_MS), sequence: stamp.sequence, clock_offset_ms, place }
    }

    pub fn point(self) -> Point {
        let [latitude, longitude] = self.place.map(|units| f64::from(units) / UNITS_PER_DEGREE);
        Point { latitude, longitude }
    }

    /// By the stages' clocks, as nearly as this one ping tells.
    fn sent_ms(self) -> i64 {
        self.at_ms - i64::from(self.clock_offset_ms.min(0))
    }

    fn by_phone_ms(self) -> i64 {
        self.at_ms + i64::from(self.clock_offset_ms.max(0))
    }

    /// What a ping has in common with its repeat. A fast clock's repeat gets another time and sequence.
    fn identity(self) -> (i64, [i32; 2], u16) {
        (self.by_phone_ms(), self.place, if self.clock_offset_ms > 0 { 0 } else { self.sequence })
    }

    fn numbers(self) -> [i64; 5] {
        let [latitude, longitude] = self.place.map(i64::from);
        [self.at_ms, self.sequence.into(), self.clock_offset_ms.into(), latitude, longitude]
    }

    fn of([at_ms, sequence, offset_ms, latitude, longitude]: [i64; 5]) -> Option<Self> {
        Some(Self {
            at_ms: Some(at_ms).filter(|at_ms| (0..=LATEST_MS).contains(at_ms))?,
            sequence: sequence.try_into().ok()?,
            clock_offset_ms: offset_ms.try_into().ok()?,
            place: [latitude.try_into().ok()?, longitude.try_into().ok()?],
        })
    }
}

/// Each number is stored as its difference from the fix before, so a fix takes about eight bytes.
pub fn encode(fixes: &[Fix]) -> Vec<u8> {
    let (mut bytes, mut last, mut room) = (Vec::with_capacity(9 * fixes.len() + 16), [0; 5], [0; 10]);
    for fix in fixes {
        for (number, former) in fix.numbers().into_iter().zip(&mut last) {
            let length = (number - std::mem::replace(former, number)).encode_var(&mut room);
            bytes.extend_from_slice(&room[..length]);
        }
    }
    bytes
}

/// None if `encode` cannot have written it.
pub fn decode(mut bytes: &[u8]) -> Option<Vec<Fix>> {
    let (mut fixes, mut last) = (Vec::with_capacity(bytes.len() / 7), [0_i64; 5]);
    while !bytes.is_empty() {
        for number in &mut last {
            let (step, length) = i64::decode_var(bytes)?;
            (*number, bytes) = (number.checked_add(step)?, &bytes[length..]);
        }
        fixes.push(Fix::of(last)?);
    }
    Some(fixes)
}

/// Puts the fixes in the order in which they were taken, without repeats, and thins them to `MAX_FIXES`.
pub fn tidy(fixes: &mut Vec<Fix>) {
    fixes.sort_by_key(|fix| (fix.identity(), fix.at_ms, fix.sequence, fix.clock_offset_ms));
    fixes.dedup_by_key(|fix| fix.identity());
    fixes.sort_by_key(|fix| (fix.at_ms, fix.by_phone_ms(), fix.sequence));
    while fixes.len() > MAX_FIXES {
        thin(fixes);
    }
}

/// Drops the fixes that were sent before this time.
pub fn trim(fixes: &mut Vec<Fix>, since_ms: i64) {
    fixes.retain(|fix| fix.sent_ms() >= since_ms);
}

/// Drops an eighth: those that their neighbours predict best. It opens a long gap only if it must.
fn thin(fixes: &mut Vec<Fix>) {
    let samples = Course::new(fixes).samples;
    let mut ranked: Vec<_> = (1..fixes.len() - 1)
        .step_by(2)
        .map(|at| {
            let opens_gap = samples[at + 1].at_ms - samples[at - 1].at_ms >= LONG_GAP_MS;
            (opens_gap, wild::surprise_m(&samples[at - 1..=at + 1]) as u64, at)
        })
        .collect();
    ranked.sort_unstable();
    let mut is_kept = vec![true; fixes.len()];
    ranked.iter().take(fixes.len() / 8).for_each(|&(.., at)| is_kept[at] = false);
    let mut verdicts = is_kept.into_iter();
    fixes.retain(|_| verdicts.next().unwrap_or(true));
}

/// The upper median, or 0 of none.
fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: smallvec::SmallVec<[f64; 8]> = values.collect();
    let middle = values.len() / 2;
    if values.is_empty() { 0.0 } else { *values.select_nth_unstable_by(middle, f64::total_cmp).1 }
}
