//! The module `processors.kernel`. `processors/kernel.pyi` has its types and says what each call does.

mod boundaries;
mod headers;
mod index;
mod pack;
mod places;
mod route;
mod supply;
mod track;
mod unpack;

use h3o::CellIndex;
use jiter::JsonValue;
use pyo3::exceptions::PyValueError;
use pyo3::marker::Ungil;
use pyo3::prelude::*;

use crate::geo::Point;
use crate::grammar::located::Stamp;
use crate::grammar::ping::{self, Ping};
use crate::grammar::{Checked, times, values};

/// A ping's time, sequence, status, clock offset, latitude and longitude.
type Mark = (i64, u16, &'static str, i32, f64, f64);
type Degrees = (f64, f64);

/// Getting the GIL back can take milliseconds, so it is released only for this much work or more.
const WORTH_THE_GIL_BYTES: usize = 16 << 10;
const WORTH_THE_GIL_PINGS: usize = 200;

#[pymodule]
mod kernel {
    #[pymodule_export]
    use super::boundaries::Boundaries;
    #[pymodule_export]
    use super::index::{DriverIndex, Found};
    #[pymodule_export]
    use super::pack::{Batch, Packer, Run};
    #[pymodule_export]
    use super::places::nearest_places;
    #[pymodule_export]
    use super::route::PingRouter;
    #[pymodule_export]
    use super::supply::HoldingArea;
    #[pymodule_export]
    use super::track::{Course, Distance, is_track, merge_tracks};
    #[pymodule_export]
    use super::unpack::{RecordBlock, Unpacker};
    #[pymodule_export]
    use super::{canonical_ping, late_chance, read_product, read_time_ms, received_ms, unframed};
}

#[pyfunction]
fn canonical_ping(value: Option<&[u8]>) -> PyResult<Vec<u8>> {
    Ok(Ping::read(value).map_err(PyValueError::new_err)?.to_json())
}

#[pyfunction]
fn unframed(value: Option<&[u8]>) -> PyResult<&[u8]> {
    ping::unframed(value).map_err(PyValueError::new_err)
}

#[pyfunction]
fn read_time_ms(json: &[u8]) -> PyResult<Option<i64>> {
    read(json, times::time_ms)
}

#[pyfunction]
fn received_ms(record_ms: i64, now_ms: i64) -> i64 {
    times::received_ms(record_ms, now_ms)
}

#[pyfunction]
fn late_chance(due_ms: f64, slack_ms: f64) -> f64 {
    crate::insertion::late_chance(due_ms, slack_ms)
}

#[pyfunction]
fn read_product(json: &[u8]) -> PyResult<String> {
    read(json, |value| values::product(value).map(String::from))
}

fn read<T>(json: &[u8], check: impl FnOnce(&JsonValue) -> Checked<T>) -> PyResult<T> {
    let parsed = JsonValue::parse(json, true).map_err(|error| format!("is not JSON: {error}"));
    parsed.and_then(|value| check(&value)).map_err(PyValueError::new_err)
}

/// Lets other threads run Python during the work, if it is long.
fn detach_if<T: Ungil>(py: Python, is_long: bool, work: impl Ungil + FnOnce() -> T) -> T {
    if is_long { py.detach(work) } else { work() }
}

fn to_mark(stamp: Stamp, clock_offset_ms: i32, point: Option<Point>) -> Option<Mark> {
    let Point { latitude, longitude } = point.unwrap_or_default();
    Some((stamp.at_ms, stamp.sequence, stamp.status?.name(), clock_offset_ms, latitude, longitude))
}

fn to_point((latitude, longitude): Degrees) -> Point {
    Point { latitude, longitude }
}

fn to_degrees(point: Point) -> Degrees {
    (point.latitude, point.longitude)
}

fn located((latitude, longitude): (f64, f64)) -> PyResult<(Point, CellIndex)> {
    let point = Point { latitude, longitude };
    let cell = point.cell().filter(|_| latitude.abs() <= 90.0 && longitude.abs() <= 180.0);
    Ok((point, cell.ok_or_else(|| PyValueError::new_err(format!("{latitude}, {longitude} is no position")))?))
}
