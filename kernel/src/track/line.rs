//! The length of the line that a run of fixes follows, without the zigzag of their errors.

use super::course::Sample;
use super::median;
use crate::geo::{Origin, Point};

/// Fixes within this many times their usual scatter of each other are one place, where the car may stand.
const STANDING_SCATTERS: f64 = 4.5;
const STANDING_M: (f64, f64) = (10.0, 60.0);
/// A standing car's fixes also wander slowly. It stands if they keep within this radius for this time, and
/// mostly so near their middle as those of a creeping car would not.
const WANDER_M: f64 = 45.0;
const HALT_MS: i64 = 60_000;
const MOSTLY_M: f64 = 17.0;
/// A place must lie this many scatters off the line to be a corner of it.
const CORNER_SCATTERS: f64 = 2.0;
const CORNER_M: (f64, f64) = (1.0, 25.0);
const OUTLINE_M: f64 = 10.0;

/// Metres from the Earth's centre, so that poles and the date line are like anywhere else.
#[derive(Clone, Copy)]
pub struct Vector([f64; 3]);

impl From<Point> for Vector {
    fn from(point: Point) -> Self {
        Self(Origin::new(point).vector())
    }
}

impl Vector {
    pub fn metres_to(self, other: Self) -> f64 {
        self.dot(other, other).sqrt()
    }

    pub fn toward(self, other: Self, share: f64) -> Self {
        Self(std::array::from_fn(|axis| self.0[axis] + share * (other.0[axis] - self.0[axis])))
    }

    /// Of the ways from here to two places.
    fn dot(self, one: Self, other: Self) -> f64 {
        (0..3).map(|axis| (one.0[axis] - self.0[axis]) * (other.0[axis] - self.0[axis])).sum()
    }

    /// Which share of the way between the ends comes nearest.
    fn share_of(self, from: Self, to: Self) -> f64 {
        (from.dot(self, to) / from.dot(to, to).max(f64::MIN_POSITIVE)).clamp(0.0, 1.0)
    }

    fn metres_off(self, from: Self, to: Self) -> f64 {
        self.metres_to(from.toward(to, self.share_of(from, to)))
    }
}

/// The mean of consecutive fixes that are within their errors of each other.
struct Place {
    centre: Vector,
    first_sample: usize,
}

/// How far fixes usually lie off the line between their neighbours.
pub fn scatter_m(samples: &[Sample]) -> f64 {
    let offsets = samples.windows(3).map(|three| three[1].place.metres_off(three[0].place, three[2].place));
    // Among few fixes the median may well be a true corner.
    if samples.len() < 6 { 0.0 } else { median(offsets) }
}

/// How far along the line each fix lies. The last number is the line's length.
pub fn marks_m(samples: &[Sample], scatter_m: f64) -> Vec<f64> {
    let places = places(samples, (STANDING_SCATTERS * scatter_m).clamp(STANDING_M.0, STANDING_M.1));
    let corners = corners(&places, (CORNER_SCATTERS * scatter_m).clamp(CORNER_M.0, CORNER_M.1));
    let (mut marks, mut behind_m) = (Vec::with_capacity(samples.len()), 0.0);
    for pair in corners.windows(2) {
        let (from, to) = (&places[pair[0]], &places[pair[1]]);
        let length_m = from.centre.metres_to(to.centre);
        let own = &samples[from.first_sample..to.first_sample];
        marks
            .extend(own.iter().map(|each| behind_m + length_m * each.place.share_of(from.centre, to.centre)));
        behind_m += length_m;
    }
    marks.resize(samples.len(), behind_m);
    marks
}

/// The fixes at the line's corners and ends. The corners get coarser until there are few enough.
pub fn outline(samples: &[Sample], most: usize) -> Vec<Point> {
    let Some(last) = samples.last() else { return Vec::new() };
    let places = places(samples, (STANDING_SCATTERS * scatter_m(samples)).clamp(STANDING_M.0, STANDING_M.1));
    let tolerances_m = std::iter::successors(Some(OUTLINE_M), |metres| Some(metres * 1.5));
    let kept = tolerances_m.map(|metres| corners(&places, metres)).find(|kept| kept.len() <= most.max(2));
    let kept = kept.unwrap_or_default();
    let before_last =
        kept[..kept.len().saturating_sub(1)].iter().map(|&at| samples[places[at].first_sample].point);
    before_last.chain([last.point]).collect()
}

fn places(samples: &[Sample], radius_m: f64) -> Vec<Place> {
    let mut places: Vec<Place> = Vec::new();
    let mut halted_until = 0;
    for (at, sample) in samples.iter().enumerate() {
        let is_within = |place: &Place, sample: &Sample| place.centre.metres_to(sample.place) <= radius_m;
        match places.last_mut() {
            _ if at < halted_until => {}
            Some(last) if is_within(last, sample) => {
                last.centre = last.centre.toward(sample.place, 1.0 / (at - last.first_sample + 1) as f64);
            }
            // One stray fix of a car that stands.
            Some(last)
                if at - last.first_sample > 2
                    && samples.get(at + 1).is_some_and(|next| is_within(last, next)) => {}
            _ => {
                let (centre, length) = halt(&samples[at..], radius_m).unwrap_or((sample.place, 0));
                places.push(Place { centre, first_sample: at });
                halted_until = at + length;
            }
        }
    }
    places
}

/// Where the car stands from the first fix on, and for how many fixes.
fn halt(samples: &[Sample], radius_m: f64) -> Option<(Vector, usize)> {
    let (mut mean, mut length) = (samples.first()?.place, 1);
    while samples.get(length).is_some_and(|next| mean.metres_to(next.place) <= WANDER_M) {
        mean = mean.toward(samples[length].place, 1.0 / (length + 1) as f64);
        length += 1;
    }
    let own = Some(&samples[..length])
        .filter(|own| length > 4 && own[length - 1].at_ms - own[0].at_ms >= HALT_MS)?;
    let middle = Vector(std::array::from_fn(|axis| median(own.iter().map(|each| each.place.0[axis]))));
    let off_m = median(own.iter().map(|each| middle.metres_to(each.place)));
    // Steady fixes need no wide net, which would take in the car's last metres before and after.
    (radius_m / 2.0 < off_m && off_m <= MOSTLY_M).then_some((middle, length))
}

/// The numbers of the places that the Douglas-Peucker algorithm keeps, in order.
fn corners(places: &[Place], tolerance_m: f64) -> Vec<usize> {
    let (mut kept, mut ahead) = (vec![0], Vec::from_iter((places.len() > 1).then(|| places.len() - 1)));
    while let (Some(&from), Some(&to)) = (kept.last(), ahead.last()) {
        let off_m = |at: usize| places[at].centre.metres_off(places[from].centre, places[to].centre);
        let farthest =
            (from + 1..to).map(|at| (off_m(at), at)).max_by(|one, other| one.0.total_cmp(&other.0));
        match farthest {
            Some((metres, at)) if metres > tolerance_m => ahead.push(at),
            _ => kept.extend(ahead.pop()),
        }
    }
    kept
}
