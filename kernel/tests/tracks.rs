//! Tracks merge as sets do, and no bytes make their reader or the odometer panic.

use kernel::geo::Point;
use kernel::grammar::located::Stamp;
use kernel::track::course::Course;
use kernel::track::odometer::{End, Gauge};
use kernel::track::{Fix, MAX_FIXES, decode, encode, tidy};

const GAUGE: Gauge = Gauge { detour: 1.3, crawl_mps: 5.0 };
const DEGREE_M: f64 = 111_195.05;

fn fix(at_ms: i64, offset_ms: i32, latitude: f64, longitude: f64) -> Fix {
    Fix::new(Stamp { at_ms, sequence: 0, status: None }, offset_ms, Point { latitude, longitude })
}

fn any_fixes(random: &mut fastrand::Rng, count: usize) -> Vec<Fix> {
    let (span_ms, span) = (1 << random.u32(1..50), 10_f64.powi(random.i32(-6..2)) * 9.0);
    let any = |_| {
        let offset_ms = [0, 0, random.i32(-9000..9000), random.i32(..)][random.usize(..4)];
        fix(random.i64(0..span_ms), offset_ms, span * random.f64(), 2.0 * span * random.f64())
    };
    (0..count).map(any).collect()
}

fn metres(fixes: &[Fix], since_ms: i64, until_ms: i64) -> Option<f64> {
    let [start, end] = [since_ms, until_ms].map(|at_ms| End { at_ms, stated: None });
    Course::new(fixes).measure(start, end, GAUGE).map(|distance| distance.metres)
}

#[test]
fn parts_of_a_track_merge_to_the_same_in_any_order_and_however_often() {
    let mut random = fastrand::Rng::with_seed(1);
    for count in 0..200 {
        let mut whole = any_fixes(&mut random, count);
        let mut merged = Vec::new();
        let mut parts: Vec<&[Fix]> = whole.chunks(7).chain(whole.chunks(11)).collect();
        random.shuffle(&mut parts);
        for part in parts {
            merged = [decode(&encode(&merged)).unwrap(), part.to_vec()].concat();
            tidy(&mut merged);
        }
        tidy(&mut whole);
        assert_eq!(merged, whole);
    }
}

#[test]
fn any_track_is_bounded_and_has_a_distance_that_is_a_number() {
    let mut random = fastrand::Rng::with_seed(2);
    for count in (0..300).chain([3 * MAX_FIXES; 5]) {
        let mut bytes = encode(&any_fixes(&mut random, count));
        if count % 3 == 1 {
            let at = random.usize(..bytes.len());
            bytes[at] = random.u8(..);
        }
        let Some(mut fixes) = decode(&bytes) else { continue };
        tidy(&mut fixes);
        assert!(fixes.len() <= MAX_FIXES);
        let (since_ms, until_ms) = (random.i64(0..1000), 1 << random.u32(1..51));
        assert!(
            metres(&fixes, since_ms, until_ms).is_none_or(|metres| (0.0..f64::INFINITY).contains(&metres))
        );
    }
}

#[test]
fn a_drive_over_the_date_line_or_a_pole_is_as_long_as_any_other() {
    let step = 40.0 / DEGREE_M;
    let eastward = |n: i64| (0.0, (179.99 + step * n as f64 + 180.0) % 360.0 - 180.0);
    let northward = |n: i64| match 89.99 + step * n as f64 {
        latitude if latitude <= 90.0 => (latitude, 10.0),
        latitude => (180.0 - latitude, -170.0),
    };
    for way in [&eastward as &dyn Fn(i64) -> (f64, f64), &northward] {
        let fixes: Vec<Fix> = (0..=100).map(|n| fix(4000 * n, 0, way(n).0, way(n).1)).collect();
        assert!((metres(&fixes, 0, 400_000).unwrap() - 4000.0).abs() < 1.0);
    }
}
