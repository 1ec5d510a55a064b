//! A track on one timeline, and what it shows of the car's way to a pickup.

use super::line::Vector;
use super::{Fix, LONG_GAP_MS};
use crate::geo::Point;

/// No phone pings this often, so pings that arrive within this time are from a buffer.
const AT_ONCE_MS: i64 = 100;
/// Pings that arrive within this time are one upload.
const ONE_UPLOAD_MS: i64 = 1000;
/// If a phone's clock gains more than this between two live pings, it was set.
const LARGEST_JITTER_MS: i64 = 5000;
/// No car in a street is faster.
const FASTEST_MPS: f64 = 40.0;
/// A car that came this near to a point was there.
pub const THERE_M: f64 = 100.0;
/// A visit is over once the car is so much farther off than at its nearest. One that passed the point without
/// a halt may have to turn, and one that is still far off may be going round a river.
const TURNING_M: f64 = 1000.0;
const TURNED_AWAY_M: f64 = 500.0;
const SHORTEST_HALT_MS: i64 = 10_000;
/// Fixes within this of each other belong to the same stay.
const STAY_M: f64 = 20.0;

#[derive(Clone, Copy)]
pub struct Sample {
    /// By the stages' clocks.
    pub at_ms: i64,
    pub by_phone_ms: i64,
    pub point: Point,
    pub place: Vector,
}

impl Sample {
    pub fn metres_to(&self, other: &Self) -> f64 {
        self.place.metres_to(other.place)
    }

    /// Pings of one instant are taken as a millisecond apart.
    pub fn seconds_to(&self, other: &Self) -> f64 {
        self.at_ms.abs_diff(other.at_ms).max(1) as f64 / 1000.0
    }

    pub fn speed_to(&self, other: &Self) -> f64 {
        self.metres_to(other) / self.seconds_to(other)
    }
}

/// A car's nearest approach to a point.
pub struct Visit {
    pub nearest_m: f64,
    pub has_halted: bool,
    pub left_ms: i64,
}

pub struct Course {
    pub samples: Vec<Sample>,
}

impl Course {
    pub fn outline(&self, since_ms: i64, until_ms: i64, most: usize) -> Vec<Point> {
        super::line::outline(&super::wild::tamed(self.between(since_ms, until_ms)), most)
    }

    /// Takes the fixes in order. No fix is dated after its arrival, and a buffer's fixes are spaced as the
    /// phone's clock says, back from the newest.
    pub fn new(fixes: &[Fix]) -> Self {
        let sample = |fix: &Fix| Sample {
            at_ms: fix.sent_ms(),
            by_phone_ms: fix.by_phone_ms(),
            point: fix.point(),
            place: fix.point().into(),
        };
        let mut samples: Vec<Sample> = fixes.iter().map(sample).collect();
        let mut is_buffered = false;
        for at in (1..fixes.len()).rev() {
            let by_phone_ms = fixes[at].by_phone_ms() - fixes[at - 1].by_phone_ms();
            let by_arrival_ms = fixes[at].sent_ms() - fixes[at - 1].sent_ms();
            let most_gain_ms = if by_arrival_ms > ONE_UPLOAD_MS { LARGEST_JITTER_MS } else { LONG_GAP_MS };
            // A buffer's fixes all look as if the clock had gained. A gap before one is real, however long.
            let came_at_once = by_arrival_ms.abs() <= AT_ONCE_MS && by_phone_ms >= ONE_UPLOAD_MS;
            let was_set = by_phone_ms > by_arrival_ms + most_gain_ms && !(came_at_once || is_buffered);
            is_buffered = came_at_once;
            let latest_ms = samples[at].at_ms - if was_set { 0 } else { by_phone_ms.max(0) };
            samples[at - 1].at_ms = samples[at - 1].at_ms.min(latest_ms);
        }
        Self { samples }
    }

    /// A time by the phone's clock, on this timeline.
    pub fn time_of(&self, by_phone_ms: i64) -> Option<i64> {
        let nearest = self.samples.iter().min_by_key(|each| each.by_phone_ms.abs_diff(by_phone_ms))?;
        let later_ms = by_phone_ms.checked_sub(nearest.by_phone_ms)?;
        (-LONG_GAP_MS..LONG_GAP_MS).contains(&later_ms).then(|| nearest.at_ms + later_ms)
    }

    pub fn between(&self, since_ms: i64, until_ms: i64) -> &[Sample] {
        let first = self.samples.partition_point(|each| each.at_ms < since_ms);
        let end = self.samples.partition_point(|each| each.at_ms <= until_ms);
        &self.samples[first..end.max(first)]
    }

    /// Whether the fixes prove that the car never came within the radius. A gap proves nothing if the car
    /// could have been there meanwhile. Nor does a silence of over `ttl_ms` at either end.
    pub fn stayed_away(
        &self,
        point: Point,
        radius_m: f64,
        since_ms: i64,
        until_ms: i64,
        ttl_ms: i64,
    ) -> bool {
        let (centre, samples) = (Vector::from(point), self.between(since_ms - ttl_ms, until_ms));
        let (Some(first), Some(last)) = (samples.first(), samples.last()) else { return false };
        let outside_m = |sample: &Sample| sample.place.metres_to(centre) - radius_m;
        // One ping does not show that the phone goes on pinging, so it vouches only until the next is due.
        let vouches_ms = if samples.len() > 1 { ttl_ms } else { ttl_ms / 3 };
        let holds_for = |sample: &Sample, silent_ms: i64| {
            silent_ms <= vouches_ms && outside_m(sample) > FASTEST_MPS * silent_ms as f64 / 1000.0
        };
        holds_for(first, first.at_ms - since_ms)
            && holds_for(last, until_ms - last.at_ms)
            && samples.iter().all(|each| outside_m(each) > 0.0)
            && samples.windows(2).all(|pair| {
                outside_m(&pair[0]) + outside_m(&pair[1]) > FASTEST_MPS * pair[0].seconds_to(&pair[1])
            })
    }

    /// The first approach to the point in that time. A round trip's return is not part of it.
    pub fn visit(&self, point: Point, since_ms: i64, until_ms: i64) -> Option<Visit> {
        let (centre, samples) = (Vector::from(point), super::wild::tamed(self.between(since_ms, until_ms)));
        let metres: Vec<f64> = samples.iter().map(|each| each.place.metres_to(centre)).collect();
        let stay_from = |at: usize| {
            let last = samples[at..].iter().take_while(|each| each.metres_to(&samples[at]) <= STAY_M).last();
            (samples[at].at_ms, last.map_or(samples[at].at_ms, |last| last.at_ms))
        };
        let (mut nearest, mut longest, mut stayed_ms) = (0, None::<(i64, i64)>, i64::MIN);
        for (at, &now_m) in metres.iter().enumerate() {
            let leeway_m = match metres[nearest] {
                ..=THERE_M => TURNING_M,
                ..=TURNED_AWAY_M => TURNED_AWAY_M,
                _ => f64::INFINITY,
            };
            if now_m > metres[nearest] + leeway_m || (longest.is_some() && now_m > THERE_M + STAY_M) {
                break;
            }
            nearest = if now_m < metres[nearest] { at } else { nearest };
            // A stay is tried again from its last fix, since its first may lie at its edge.
            if now_m <= THERE_M && samples[at].at_ms >= stayed_ms {
                let (from_ms, to_ms) = stay_from(at);
                let from_ms =
                    longest.filter(|&(_, left_ms)| left_ms == from_ms).map_or(from_ms, |(ms, _)| ms);
                if to_ms - from_ms >= longest.map_or(SHORTEST_HALT_MS, |(from_ms, to_ms)| to_ms - from_ms) {
                    longest = Some((from_ms, to_ms));
                }
                stayed_ms = to_ms;
            }
        }
        let nearest_m = *metres.get(nearest)?;
        Some(Visit {
            nearest_m,
            has_halted: longest.is_some(),
            left_ms: longest.unwrap_or(stay_from(nearest)).1,
        })
    }
}
