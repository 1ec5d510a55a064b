//! Drops the fixes that cannot be where the car was.
//!
//! The rules compare a fix with those around it rather than with a fixed speed, so they hold for a motorway, a
//! traffic jam and a simulation that runs faster than real time.

use super::course::Sample;
use super::median;

/// A leg is within reach at this many times the speed of the legs around it, or at a speed that any car can
/// gain in its time.
const REACH_FACTOR: f64 = 1.25;
const CITY_MPS: f64 = 15.0;
const MOTORWAY_MPS: f64 = 35.0;
const ACCELERATION_MPS2: f64 = 1.8;
const SPIKE_M: f64 = 60.0;
const FIX_ERROR_M: f64 = 15.0;
/// To drop a fix costs 1. A leg costs 1 for each `FIX_ERROR_M` that it is out of reach, up to this.
const DEAREST_LEG: f64 = 5.0;
/// Of two tracks that cost the same, the shorter wins.
const TIE_PER_M: f64 = 0.001;
const TIE: f64 = 0.4;
const LONGEST_EXCURSION: usize = 9;
/// Among fewer fixes, none can outvote another.
const FEWEST_JUDGED: usize = 4;
/// The legs on each side that say how fast the car goes.
const NEARBY_LEGS: usize = 7;
/// Two legs agree if steady driving puts the fix between them off by less than this share of the shorter.
const AGREEING_SHARE: f64 = 0.25;
/// About as long as the gate puts the last good position in the place of a coarse one.
const HELD_MS: i64 = 20_000;
const CATCHING_UP_FACTOR: f64 = 1.5;
/// A fix is erratic if it is further from where its neighbours put it than this, and than braking explains.
const ERRATIC_M: f64 = 20.0;
const HARD_BRAKING_MPS2: f64 = 3.0;
const TIMES_USUAL_SURPRISE: f64 = 4.0;

pub fn tamed(samples: &[Sample]) -> Vec<Sample> {
    // The wildest fixes make the car seem fast, so lesser ones show only once those are gone.
    without_erratic_runs(without_excursions(without_excursions(without_frozen(samples))))
}

/// How far the middle one of three is from where steady driving between the others would put it.
pub fn surprise_m(three: &[Sample]) -> f64 {
    let share = (three[0].seconds_to(&three[1]) / three[0].seconds_to(&three[2])).min(1.0);
    three[0].place.toward(three[2].place, share).metres_to(three[1].place)
}

/// The car's speed around the leg that ends at this sample, on the faster side. None with no other leg.
pub fn usual_mps(samples: &[Sample], at: usize) -> Option<f64> {
    let before = &samples[at.saturating_sub(NEARBY_LEGS + 1)..at];
    let after = &samples[at..samples.len().min(at + NEARBY_LEGS + 1)];
    let speed = |side: &[Sample]| median(side.windows(2).map(|pair| pair[0].speed_to(&pair[1])));
    // A side with only a few legs may consist of the very fixes in doubt.
    let longest = before.len().max(after.len());
    let sides = [before, after].into_iter().filter(|side| side.len() > 1 && side.len() >= longest.min(6));
    sides.map(speed).max_by(f64::total_cmp)
}

/// A receiver with no signal repeats its last position and then catches up. So does an app that pings more
/// often than it gets a fix, and the gate for a coarse fix. A car that stands repeats itself too, but then
/// sets off at an ordinary speed.
fn without_frozen(samples: &[Sample]) -> Vec<Sample> {
    let runs: Vec<&[Sample]> = samples.chunk_by(|one, other| one.point == other.point).collect();
    let firsts: Vec<Sample> = runs.iter().map(|run| run[0]).collect();
    let mut kept = Vec::with_capacity(samples.len());
    for (at, run) in runs.iter().enumerate() {
        let Some(next) = firsts.get(at + 1) else {
            kept.extend_from_slice(run);
            break;
        };
        let earlier = &firsts[at.saturating_sub(NEARBY_LEGS)..at];
        if run.len() == 1
            && earlier.iter().any(|each| each.point == run[0].point && run[0].at_ms - each.at_ms <= HELD_MS)
        {
            // A buffer has since filled in the fixes between the position and its repeat.
            continue;
        }
        // A wild last fix would look like catching up, unless the phone has a habit of it.
        let may_catch_up = at + 2 < runs.len() || (at > 0 && runs[at - 1].len() > 1);
        let is_leap = |usual_mps: f64| run[run.len() - 1].speed_to(next) > CATCHING_UP_FACTOR * usual_mps;
        let is_frozen = run.len() > 1 && may_catch_up && usual_mps(&firsts, at + 1).is_some_and(is_leap);
        kept.extend_from_slice(if is_frozen { &run[..1] } else { run });
    }
    kept
}

/// Whether the leg that ends at this sample goes on from the one before, or into the next.
fn is_borne_out(samples: &[Sample], at: usize) -> bool {
    let mut pairs_of_legs = samples[at.saturating_sub(2)..samples.len().min(at + 2)].windows(3);
    let shorter_m = |three: &[Sample]| three[0].metres_to(&three[1]).min(three[1].metres_to(&three[2]));
    pairs_of_legs.any(|three| surprise_m(three) < AGREEING_SHARE * shorter_m(three))
}

/// Whether the way by this sample is over twice the direct one between its neighbours.
fn turns_back(samples: &[Sample], at: usize) -> bool {
    let three = at.checked_sub(1).and_then(|first| samples.get(first..=at + 1));
    three.is_some_and(|it| it[0].metres_to(&it[1]) + it[1].metres_to(&it[2]) > 2.0 * it[0].metres_to(&it[2]))
}

/// Keeps the fixes that explain the track best: with the fewest dropped, and the fewest legs out of reach.
fn without_excursions(samples: Vec<Sample>) -> Vec<Sample> {
    if samples.len() < FEWEST_JUDGED {
        return samples;
    }
    // For each sample, the least cost of a track that ends with it, and the sample before it in that track.
    let mut best: Vec<(f64, Option<usize>)> = Vec::with_capacity(samples.len());
    for (at, to) in samples.iter().enumerate() {
        let (mut own, mut usual) = ((if at <= LONGEST_EXCURSION { at as f64 } else { f64::MAX }, None), None);
        for from in (at.saturating_sub(LONGEST_EXCURSION + 1)..at).rev() {
            let so_far = best[from].0 + (at - from - 1) as f64;
            if so_far >= own.0 {
                continue;
            }
            let (metres, seconds) = (samples[from].metres_to(to), samples[from].seconds_to(to));
            // A car that sprints does not turn straight back.
            let is_spike = turns_back(&samples, from) || turns_back(&samples, at);
            let most_mps = if is_spike { CITY_MPS.min(SPIKE_M / seconds) } else { MOTORWAY_MPS };
            let sprint_mps = (ACCELERATION_MPS2 * seconds).max(CITY_MPS).min(most_mps);
            let mut beyond_m = metres - FIX_ERROR_M - sprint_mps * seconds;
            if beyond_m > 0.0 && from + 1 == at && is_borne_out(&samples, at) {
                beyond_m = 0.0;
            } else if beyond_m > 0.0 {
                let usual_mps = *usual.get_or_insert_with(|| usual_mps(&samples, at).unwrap_or(0.0));
                beyond_m = beyond_m.min(metres - FIX_ERROR_M - REACH_FACTOR * usual_mps * seconds);
            }
            let cost =
                so_far + (beyond_m / FIX_ERROR_M).clamp(0.0, DEAREST_LEG) + (metres * TIE_PER_M).min(TIE);
            own = if cost < own.0 { (cost, Some(from)) } else { own };
        }
        best.push(own);
    }
    let ends = (samples.len().saturating_sub(LONGEST_EXCURSION + 1)..samples.len()).rev();
    let last =
        ends.min_by(|&one, &other| (best[one].0 - one as f64).total_cmp(&(best[other].0 - other as f64)));
    let mut kept: Vec<Sample> = std::iter::successors(last, |&at| best[at].1).map(|at| samples[at]).collect();
    kept.reverse();
    kept
}

/// Fixes from masts and Wi-Fi scatter by hundreds of metres. Where most of five are erratic, none is used.
fn without_erratic_runs(samples: Vec<Sample>) -> Vec<Sample> {
    let surprises: Vec<f64> = samples.windows(3).map(surprise_m).collect();
    let usual_m = TIMES_USUAL_SURPRISE * median(surprises.iter().copied());
    let is_erratic: Vec<bool> = (samples.windows(3).zip(surprises))
        .map(|(three, metres)| {
            let square_s = three[0].seconds_to(&three[1]) * three[1].seconds_to(&three[2]);
            metres > usual_m.max(ERRATIC_M + HARD_BRAKING_MPS2 * square_s / 2.0)
        })
        .collect();
    let is_in_run = |at: usize| {
        let around = &is_erratic[at.saturating_sub(3)..is_erratic.len().min(at + 2)];
        at > 0 && at <= is_erratic.len() && around.iter().filter(|&&each| each).count() >= 3
    };
    samples.iter().enumerate().filter(|(at, _)| !is_in_run(*at)).map(|(_, sample)| *sample).collect()
}
