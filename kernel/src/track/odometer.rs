//! The distance that a car drove between two times.

use super::course::{Course, Sample, THERE_M};
use super::line::{self, Vector};
use super::{LONG_GAP_MS, median, wild};
use crate::geo::Point;

/// A leg that is faster than this, and than three times the usual leg, is a jump of the receiver.
const JUMP_MPS: f64 = 70.0;
const TIMES_USUAL_SPEED: f64 = 3.0;
/// A car that was not heard may have reached the trip's stated end at up to this speed.
const UNSEEN_MPS: f64 = 30.0;
/// A gap of up to this many usual intervals is no hole, unless it is longer than any phone's interval.
const REGULAR_INTERVALS: f64 = 1.75;
const LONGEST_INTERVAL_MS: f64 = 30_000.0;
/// Over a shorter time, the errors of two fixes would pass for speed.
const SHORTEST_STRIDE_MS: i64 = 2500;

/// One end of a trip.
#[derive(Clone, Copy)]
pub struct End {
    pub at_ms: i64,
    /// Where the request put it.
    pub stated: Option<Point>,
}

#[derive(Clone, Copy)]
pub struct Gauge {
    /// A way by road is taken to be this many times its straight line.
    pub detour: f64,
    /// Below this speed a taximeter counts time.
    pub crawl_mps: f64,
}

#[derive(Default)]
pub struct Distance {
    pub metres: f64,
    /// The part of that which is an estimate.
    pub bridged_m: f64,
    /// The part that was driven at `crawl_mps` or faster, and its time.
    pub brisk_m: f64,
    pub brisk_s: f64,
    /// Whether a ping seems to be missing.
    pub has_hole: bool,
    /// None if the pings stopped long before the end, and nothing tells where the car went.
    pub ended_at: Option<Point>,
}

impl Distance {
    fn add(&mut self, metres: f64, seconds: f64, gauge: Gauge) {
        self.metres += metres;
        if metres >= gauge.crawl_mps * seconds {
            (self.brisk_m, self.brisk_s) = (self.brisk_m + metres, self.brisk_s + seconds);
        }
    }

    fn bridge(&mut self, metres: f64, seconds: f64, gauge: Gauge) {
        self.bridged_m += metres;
        self.add(metres, seconds, gauge);
    }

    /// A gap of which only the ends are known.
    fn cross(&mut self, straight_m: f64, seconds: f64, gauge: Gauge) {
        if seconds * 1000.0 < LONG_GAP_MS as f64 {
            self.add(straight_m, seconds, gauge);
        } else {
            self.bridge(gauge.detour * straight_m, seconds, gauge);
        }
    }

    fn follow(&mut self, run: &[Sample], scatter_m: f64, gauge: Gauge) {
        let (marks_m, mut from, mut from_m) = (line::marks_m(run, scatter_m), 0, 0.0);
        for (at, &mark_m) in marks_m.iter().enumerate().skip(1) {
            if run[at].at_ms - run[from].at_ms >= SHORTEST_STRIDE_MS || at + 1 == run.len() {
                self.add(mark_m - from_m, run[from].seconds_to(&run[at]), gauge);
                (from, from_m) = (at, mark_m);
            }
        }
    }
}

/// What is known beyond the first or the last fix of a trip.
struct Edge<'s> {
    end: End,
    fix: &'s Sample,
    /// Its neighbours in the trip, and outside it.
    inner: Option<&'s Sample>,
    outer: Option<&'s Sample>,
}

impl Course {
    /// None if the fixes say nothing of that time.
    pub fn measure(&self, start: End, end: End, gauge: Gauge) -> Option<Distance> {
        let before = self.between(start.at_ms - LONG_GAP_MS, start.at_ms - 1).last();
        let after = self.between(end.at_ms + 1, end.at_ms + LONG_GAP_MS).first();
        let untamed = self.between(start.at_ms, end.at_ms);
        let own = wild::tamed(untamed);
        let (Some(first), Some(last)) = (own.first(), own.last()) else {
            return Some(passing(before?, after?, end.at_ms - start.at_ms, gauge));
        };
        if own.len() < 2 && (last.at_ms == start.at_ms || before.is_none()) && after.is_none() {
            return None;
        }
        let heard = self.between(start.at_ms - LONG_GAP_MS, end.at_ms);
        let gaps_ms = || heard.windows(2).map(|pair| (pair[1].at_ms - pair[0].at_ms) as f64);
        // The lower median, since half of a few gaps may be holes.
        let regular_ms = (REGULAR_INTERVALS * -median(gaps_ms().map(|ms| -ms))).min(LONGEST_INTERVAL_MS);
        let mut distance = along(&own, gauge);
        distance.has_hole = gaps_ms().any(|ms| ms > regular_ms);
        let mean_mps = distance.metres / first.seconds_to(last);
        let head = Edge { end: start, fix: first, inner: own.get(1), outer: before };
        let tail = Edge { end, fix: last, inner: own.iter().rev().nth(1), outer: after };
        head.extend(&mut distance, regular_ms, mean_mps, gauge);
        distance.ended_at = tail.extend(&mut distance, regular_ms, mean_mps, gauge);
        let is_at =
            |end: End, fix: &Sample| end.stated.is_some_and(|it| fix.place.metres_to(it.into()) <= THERE_M);
        // A short trip may be well under way at its first fix, so the fix just before it counts too.
        let setting_out =
            before.filter(|fix| (start.at_ms - fix.at_ms) as f64 <= regular_ms && is_at(start, fix));
        if let [first, .., last] = untamed
            && let first = setting_out.unwrap_or(first)
            && is_at(start, first)
            && is_at(end, last)
        {
            // The request bears both out, even if the receiver jumped between them.
            let short_m = first.metres_to(last) - distance.metres;
            distance.bridge(if short_m > THERE_M { short_m } else { 0.0 }, 0.0, gauge);
        }
        Some(distance)
    }
}

/// A trip that began and ended between two fixes gets its share of their distance.
fn passing(before: &Sample, after: &Sample, lasted_ms: i64, gauge: Gauge) -> Distance {
    let mut distance = Distance { has_hole: true, ended_at: Some(after.point), ..Distance::default() };
    let seconds = lasted_ms.max(0) as f64 / 1000.0;
    distance.cross(before.speed_to(after) * seconds, seconds, gauge);
    distance
}

/// From the first fix to the last.
fn along(samples: &[Sample], gauge: Gauge) -> Distance {
    let speeds = samples.windows(2).map(|pair| pair[0].speed_to(&pair[1]));
    let (fastest_mps, scatter_m) =
        (JUMP_MPS.max(TIMES_USUAL_SPEED * median(speeds)), line::scatter_m(samples));
    let (mut distance, mut run_from) = (Distance::default(), 0);
    for at in 1..samples.len() {
        let (from, to) = (&samples[at - 1], &samples[at]);
        let is_jump = from.speed_to(to) > fastest_mps;
        if is_jump || to.at_ms - from.at_ms >= LONG_GAP_MS {
            distance.follow(&samples[run_from..at], scatter_m, gauge);
            let seconds = from.seconds_to(to);
            if is_jump {
                let usual_mps = wild::usual_mps(samples, at).unwrap_or(0.0);
                distance.bridge((usual_mps * seconds).min(from.metres_to(to)), seconds, gauge);
            } else {
                distance.cross(from.metres_to(to), seconds, gauge);
            }
            run_from = at;
        }
    }
    distance.follow(&samples[run_from..], scatter_m, gauge);
    distance
}

impl Edge<'_> {
    /// Adds the way between the fix and the trip's end, and gives where that end was.
    fn extend(&self, distance: &mut Distance, regular_ms: f64, mean_mps: f64, gauge: Gauge) -> Option<Point> {
        let unheard_ms = self.fix.at_ms.abs_diff(self.end.at_ms) as f64;
        let (seconds, outer) = (unheard_ms / 1000.0, self.outer.map(|each| each.point));
        let away = |point: Point| (self.fix.place.metres_to(Vector::from(point)), point);
        if unheard_ms <= regular_ms {
            // The car went on at its last speed, but not past its next fix, or the stated end if that is near.
            let limit =
                outer.map(away).or(self.end.stated.map(away).filter(|&(metres, _)| metres <= THERE_M));
            let speed_mps = self.inner.map_or(0.0, |inner| inner.speed_to(self.fix));
            distance.add(limit.map_or(0.0, |(metres, _)| metres.min(speed_mps * seconds)), seconds, gauge);
            return Some(self.fix.point);
        }
        distance.has_hole = true;
        let known = [outer, self.end.stated].into_iter().flatten().map(away);
        let reachable = known.filter(|&(metres, _)| metres <= UNSEEN_MPS * seconds);
        match reachable.min_by(|one, other| one.0.total_cmp(&other.0)) {
            Some((metres, point)) => {
                distance.cross(metres, seconds, gauge);
                Some(point)
            }
            None if unheard_ms >= LONG_GAP_MS as f64 => None,
            None => {
                distance.bridge(mean_mps.min(UNSEEN_MPS) * seconds, seconds, gauge);
                Some(self.fix.point)
            }
        }
    }
}
