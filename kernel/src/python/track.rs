use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::{Degrees, to_degrees, to_point};
use crate::track::odometer::{self, End, Gauge};
use crate::track::{self, Fix, course};

fn fixes_in(bytes: &[u8]) -> PyResult<Vec<Fix>> {
    track::decode(bytes).ok_or_else(|| PyValueError::new_err("is not a track"))
}

#[pyfunction]
pub fn is_track(bytes: &[u8]) -> bool {
    track::decode(bytes).is_some()
}

#[pyfunction]
#[pyo3(signature = (one, other, since_ms=0))]
pub fn merge_tracks(one: &[u8], other: &[u8], since_ms: i64) -> PyResult<Vec<u8>> {
    let mut fixes = [fixes_in(one)?, fixes_in(other)?].concat();
    track::trim(&mut fixes, since_ms);
    track::tidy(&mut fixes);
    Ok(track::encode(&fixes))
}

#[pyclass(module = "processors.kernel", frozen, get_all)]
pub struct Distance {
    metres: f64,
    bridged_m: f64,
    brisk_m: f64,
    brisk_s: f64,
    has_hole: bool,
    ended_at: Option<Degrees>,
}

#[pyclass(module = "processors.kernel", frozen)]
pub struct Course(course::Course);

#[pymethods]
impl Course {
    #[new]
    fn new(track: &[u8]) -> PyResult<Self> {
        Ok(Self(course::Course::new(&fixes_in(track)?)))
    }

    fn time_of(&self, by_phone_ms: i64) -> Option<i64> {
        self.0.time_of(by_phone_ms)
    }

    fn last_between(&self, since_ms: i64, until_ms: i64) -> Option<(i64, Degrees)> {
        self.0.between(since_ms, until_ms).last().map(|last| (last.at_ms, to_degrees(last.point)))
    }

    fn outline(&self, since_ms: i64, until_ms: i64, most: usize) -> Vec<Degrees> {
        self.0.outline(since_ms, until_ms, most).into_iter().map(to_degrees).collect()
    }

    fn stayed_away(&self, point: Degrees, radius_m: f64, since_ms: i64, until_ms: i64, ttl_ms: i64) -> bool {
        self.0.stayed_away(to_point(point), radius_m, since_ms, until_ms, ttl_ms)
    }

    fn visit(&self, point: Degrees, since_ms: i64, until_ms: i64) -> Option<(f64, bool, i64)> {
        let visit = self.0.visit(to_point(point), since_ms, until_ms)?;
        Some((visit.nearest_m, visit.has_halted, visit.left_ms))
    }

    fn measure(
        &self,
        start: (i64, Option<Degrees>),
        end: (i64, Option<Degrees>),
        detour: f64,
        crawl_mps: f64,
    ) -> Option<Distance> {
        let [start, end] = [start, end].map(|(at_ms, stated)| End { at_ms, stated: stated.map(to_point) });
        let odometer::Distance { metres, bridged_m, brisk_m, brisk_s, has_hole, ended_at } =
            self.0.measure(start, end, Gauge { detour, crawl_mps })?;
        Some(Distance { metres, bridged_m, brisk_m, brisk_s, has_hole, ended_at: ended_at.map(to_degrees) })
    }
}
