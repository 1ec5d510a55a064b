use std::collections::{BTreeMap, HashMap};

use h3o::CellIndex;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict};

use super::supply::{HoldingArea, to_disc};
use super::unpack::RecordBlock;
use super::{Degrees, Mark, WORTH_THE_GIL_PINGS, detach_if, located, to_degrees, to_mark, to_point};
use crate::grammar::ping::Status;
use crate::index::{CellStore, Hold, Index, Needs, TripEnd};
use crate::insertion::{Plan, Ride, Stop};
use crate::search::{self, Judge, Query, Standing, Wanted};
use crate::supply::Catchment;
use crate::track;
use crate::waitlist::Waiter;

/// The statuses that holds watch for, and the refused pings. Each begins with the ping's index in the batch.
type Taken = (Vec<(usize, String, Mark)>, Vec<(usize, String)>);
/// Attributes and seats.
type GivenNeeds = Option<(Vec<String>, u64)>;
/// The place, how many get in, and the earliest and the latest time.
type GivenStop = (Degrees, i64, f64, f64);
type PassedOver = (usize, usize, usize, usize);

#[pyclass(module = "processors.kernel", frozen)]
pub struct Found(search::Found);

#[pymethods]
impl Found {
    #[getter]
    fn metres(&self) -> f64 {
        self.0.metres
    }

    #[getter]
    fn driver_id(&self) -> &str {
        &self.0.driver_id
    }

    #[getter]
    fn latitude(&self) -> f64 {
        self.0.point.latitude
    }

    #[getter]
    fn longitude(&self) -> f64 {
        self.0.point.longitude
    }

    #[getter]
    fn ping_at(&self) -> i64 {
        self.0.ping_at_ms
    }

    #[getter]
    fn heading(&self) -> Option<f64> {
        self.0.heading
    }

    #[getter]
    fn left_m(&self) -> Option<f64> {
        self.0.free_at.map(|free_at| free_at.left_m)
    }

    #[getter]
    fn origin(&self) -> (f64, f64, f64) {
        let own = (self.0.point, self.0.heading.unwrap_or(-1.0));
        let (point, heading) = self.0.free_at.map_or(own, |free_at| (free_at.point, -1.0));
        (point.latitude, point.longitude, heading)
    }

    #[getter]
    fn shared_seats(&self) -> Option<u32> {
        self.0.shared_seats
    }

    #[getter]
    fn insertion(&self) -> Option<(u64, usize, usize)> {
        self.0.insertion.map(|each| (each.revision, each.pickup_index, each.dropoff_index))
    }

    fn __repr__(&self) -> String {
        format!("<{:?} at {:.1} m>", self.0.driver_id, self.0.metres)
    }
}

/// The Python objects that one search consults.
#[derive(Default)]
struct Caller<'py> {
    store: Option<Bound<'py, PyAny>>,
    excluded: Option<Bound<'py, PyAny>>,
    reserved: Option<Bound<'py, PyAny>>,
}

impl CellStore for Caller<'_> {
    type Error = PyErr;

    fn scan(&self, cell: CellIndex, mut each_driver: impl FnMut(&str)) -> PyResult<()> {
        let Some(store) = &self.store else { return Ok(()) };
        let prefix = store_key(cell, "");
        for key in store.call_method1(pyo3::intern!(store.py(), "scan"), (prefix.as_bytes(),))?.try_iter()? {
            each_driver(String::from_utf8_lossy(key?.extract()?).strip_prefix(&prefix).unwrap_or_default());
        }
        Ok(())
    }
}

impl Judge for Caller<'_> {
    fn standing(&self, driver_id: &str) -> PyResult<Standing> {
        let is_among =
            |ids: &Option<Bound<PyAny>>| ids.as_ref().map_or(Ok(false), |ids| ids.contains(driver_id));
        Ok(if is_among(&self.excluded)? {
            Standing::Excluded
        } else if is_among(&self.reserved)? {
            Standing::Reserved
        } else {
            Standing::Eligible
        })
    }
}

fn to_needs(given: GivenNeeds) -> Needs {
    given.map(|(attributes, seats)| Needs { attributes, seats }).unwrap_or_default()
}

fn to_stop((place, boarding, earliest_ms, latest_ms): GivenStop) -> Stop {
    Stop { point: to_point(place), boarding, earliest_ms, latest_ms }
}

fn store_key(cell: CellIndex, driver_id: &str) -> String {
    [itoa::Buffer::new().format(u64::from(cell)), "#", driver_id].concat()
}

#[pyclass(module = "processors.kernel")]
pub struct DriverIndex {
    index: Index,
    store: Option<Py<PyAny>>,
    test_products: Vec<String>,
}

#[pymethods]
impl DriverIndex {
    #[new]
    fn new(store: Option<Py<PyAny>>, test_products: Vec<String>) -> Self {
        Self { index: Index::new(store.is_some()), store, test_products }
    }

    fn __len__(&self) -> usize {
        self.index.known_drivers()
    }

    fn set_time(&mut self, now_ms: i64) {
        self.index.set_time(now_ms);
    }

    fn update(&mut self, py: Python, pings: &RecordBlock) -> PyResult<Taken> {
        let (mut watched, mut refused) = Taken::default();
        let (index, block) = (&mut self.index, &pings.0);
        let values = block.entries().iter().map(|entry| block.body(entry).value.unwrap_or_default());
        detach_if(py, block.entries().len() >= WORTH_THE_GIL_PINGS, || {
            index.update_all(values.enumerate(), |at, read| match read {
                Ok(ping) => {
                    let mark = to_mark(ping.stamp, ping.clock_offset_ms, ping.point());
                    watched.extend(mark.map(|mark| (at, ping.driver_id.to_string(), mark)));
                }
                Err(reason) => refused.push((at, reason)),
            });
        });
        self.write_moves(py)?;
        Ok((watched, refused))
    }

    fn sweep(&mut self, py: Python, fresh_since_ms: i64, most: usize) -> PyResult<bool> {
        let is_done = self.index.sweep(fresh_since_ms, most);
        self.write_moves(py).map(|()| is_done)
    }

    #[pyo3(signature = (driver_id, watched, trip_end=None))]
    fn hold(&mut self, driver_id: &str, watched: Vec<String>, trip_end: Option<((f64, f64), f64)>) {
        let hold = Hold::watching(watched.iter().filter_map(|name| Status::named(name)));
        let trip_end = trip_end.map(|(dropoff, within_m)| TripEnd { dropoff: to_point(dropoff), within_m });
        self.index.set_hold(driver_id, hold, trip_end);
    }

    fn open_plan(&mut self, driver_id: &str, revision: u64, stops: Vec<GivenStop>, ms_per_m: f64) {
        let plan = Plan { revision, stops: stops.into_iter().map(to_stop).collect(), ms_per_m };
        self.index.plans.insert(driver_id.into(), plan);
    }

    fn close_plan(&mut self, driver_id: &str) {
        self.index.plans.remove(driver_id);
    }

    fn suspend(&mut self, driver_id: &str) {
        self.index.set_hold(driver_id, Hold::SUSPENDED, None);
    }

    fn release(&mut self, driver_id: &str) {
        self.index.set_hold(driver_id, Hold::default(), None);
    }

    fn last_status(&self, driver_id: &str) -> Option<Mark> {
        let driver = self.index.driver(driver_id)?;
        to_mark(driver.stamp(), self.index.clock_offset_ms(driver_id), driver.cell.map(|_| driver.point))
    }

    fn start_track(&mut self, driver_id: &str, now_ms: i64) {
        let newest = self.index.newest_fix(driver_id);
        self.index.recorder.start(driver_id, newest, now_ms);
    }

    fn newest_fix(&self, driver_id: &str) -> Vec<u8> {
        track::encode(self.index.newest_fix(driver_id).as_slice())
    }

    fn stop_track(&mut self, driver_id: &str) {
        self.index.recorder.stop(driver_id);
    }

    fn take_track(&mut self, driver_id: &str) -> Vec<u8> {
        self.index.recorder.take(driver_id)
    }

    fn take_due_tracks(&mut self, now_ms: i64, most: usize) -> Vec<(String, Vec<u8>)> {
        self.index.recorder.take_due(now_ms, most)
    }

    fn end_of_track(&self, driver_id: &str) -> Option<Degrees> {
        self.index.recorder.newest(driver_id).map(|fix| to_degrees(fix.point()))
    }

    fn last_online_at(&self, driver_id: &str) -> Option<i64> {
        let driver = self.index.driver(driver_id).filter(|driver| driver.cell.is_some())?;
        Some(driver.at_ms - i64::from(self.index.clock_offset_ms(driver_id).min(0)))
    }

    #[getter]
    fn newest_ping_at(&self) -> i64 {
        self.index.newest_ms
    }

    #[pyo3(signature = (point, product, radius_m, most, fresh_since_ms, excluded=None, reserved=None, needs=None, chains=false))]
    #[expect(clippy::too_many_arguments, reason = "a query object would cost more than the search")]
    fn nearest<'py>(
        &mut self,
        py: Python<'py>,
        point: (f64, f64),
        product: Option<&str>,
        radius_m: f64,
        most: usize,
        fresh_since_ms: i64,
        excluded: Option<Bound<'py, PyAny>>,
        reserved: Option<Bound<'py, PyAny>>,
        needs: GivenNeeds,
        chains: bool,
    ) -> PyResult<(Vec<Found>, PassedOver)> {
        let (point, cell) = located(point)?;
        let wanted = product.map_or(Wanted::AnyBut(&self.test_products), Wanted::Product);
        let caller = Caller { excluded, reserved, ..self.caller(py) };
        let query =
            Query { point, cell, wanted, needs: to_needs(needs), radius_m, most, fresh_since_ms, chains };
        let (found, passed) = self.index.nearest(&query, &caller)?;
        Ok((
            found.into_iter().map(Found).collect(),
            (passed.busy, passed.stale, passed.other_product, passed.excluded),
        ))
    }

    #[expect(clippy::too_many_arguments, reason = "as for `nearest`")]
    fn insertions<'py>(
        &mut self,
        py: Python<'py>,
        ride: (GivenStop, Degrees, (f64, f64), f64),
        product: &str,
        radius_m: f64,
        most: usize,
        fresh_since_ms: i64,
        excluded: Option<Bound<'py, PyAny>>,
        needs: GivenNeeds,
        now_ms: f64,
    ) -> PyResult<Vec<Found>> {
        let (point, cell) = located(ride.0.0)?;
        let ride =
            Ride { pickup: to_stop(ride.0), dropoff: to_point(ride.1), detour: ride.2, lateness_ms: ride.3 };
        let (wanted, needs) = (Wanted::Product(product), to_needs(needs));
        let query = Query { point, cell, wanted, needs, radius_m, most, fresh_since_ms, chains: false };
        let caller = Caller { excluded, ..self.caller(py) };
        Ok(self.index.insertions(&query, &ride, now_ms, &caller)?.into_iter().map(Found).collect())
    }

    fn way_of(&self, driver_id: &str, dropoff: Option<(f64, f64)>, pickup: (f64, f64)) -> Option<Found> {
        self.index.way_of(driver_id, dropoff.map(to_point), to_point(pickup)).map(Found)
    }

    fn free_by_area(
        &self,
        product: &str,
        fresh_since_ms: i64,
        bound_for: HashMap<String, u64>,
    ) -> BTreeMap<u64, usize> {
        self.index.free_by_area(&Wanted::Product(product), fresh_since_ms, &bound_for)
    }

    #[pyo3(signature = (pickup, radius_m, holding_area, fresh_since_ms, enough=None))]
    fn supply(
        &mut self,
        py: Python,
        pickup: (f64, f64),
        radius_m: f64,
        holding_area: Option<&HoldingArea>,
        fresh_since_ms: i64,
        enough: Option<usize>,
    ) -> PyResult<usize> {
        let catchment = Catchment {
            around_pickup: to_disc(pickup, radius_m)?,
            holding_area: holding_area.map(|area| &area.0),
        };
        let (wanted, caller) = (Wanted::AnyBut(&self.test_products), self.caller(py));
        self.index.supply(&catchment, &wanted, fresh_since_ms, enough.unwrap_or(usize::MAX), &caller)
    }

    #[pyo3(signature = (ride_id, point, product, radius_m, excluded, handicap_m, needs, chains=false))]
    #[expect(clippy::too_many_arguments, reason = "as for `nearest`")]
    fn wait(
        &mut self,
        ride_id: &str,
        point: (f64, f64),
        product: &str,
        radius_m: f64,
        excluded: Vec<String>,
        handicap_m: f64,
        needs: GivenNeeds,
        chains: bool,
    ) -> PyResult<()> {
        let (point, cell) = located(point)?;
        self.index.waitlist.add(
            Waiter { ride_id: ride_id.into(), point, excluded, needs: to_needs(needs), handicap_m, chains },
            cell,
            product,
            radius_m,
        );
        Ok(())
    }

    fn stop_waiting(&mut self, ride_id: &str) {
        self.index.waitlist.remove(ride_id);
    }

    fn offer_to_waitlist(&mut self, driver_id: &str) {
        self.index.offer_to_waitlist(driver_id);
    }

    fn wake(&mut self, fresh_since_ms: i64, reserved: Bound<PyAny>) -> PyResult<Option<(String, String)>> {
        let woken = self.index.wake(fresh_since_ms, |driver_id| reserved.contains(driver_id))?;
        Ok(woken.map(|(ride_id, driver_id)| (ride_id.into(), driver_id.into())))
    }
}

impl DriverIndex {
    fn caller<'py>(&self, py: Python<'py>) -> Caller<'py> {
        Caller { store: self.store.as_ref().map(|store| store.bind(py).clone()), ..Caller::default() }
    }

    fn write_moves(&mut self, py: Python) -> PyResult<()> {
        let changes = PyDict::new(py);
        for step in self.index.take_moves() {
            changes
                .set_item(PyBytes::new(py, store_key(step.cell, &step.driver_id).as_bytes()), step.entered)?;
        }
        if let Some(store) = self.store.as_ref().filter(|_| !changes.is_empty()) {
            store.call_method1(py, "write", (changes,))?;
        }
        Ok(())
    }
}
