use std::collections::BTreeMap;
use std::sync::Arc;

use h3o::CellIndex;
use pyo3::prelude::*;

use super::boundaries::to_boundaries;
use super::pack::Run;
use super::unpack::RecordBlock;
use super::{Mark, WORTH_THE_GIL_PINGS, detach_if, to_mark};
use crate::batches::{self, Header};
use crate::boundaries::Rings;
use crate::route::visits::{Sighting, Timing, Visits};
use crate::route::{self, Late, Outcome, Partitioner, Route, Rules};
use crate::track::{self, Fix};

const HALO_HEADERS: &[Header] = &[("halo", b"1")];

/// Each partition's records. Then the buffers. Then the refused pings, each with its index in the block.
type Routed = (Vec<(usize, Run)>, Vec<Buffer>, Vec<(usize, String)>);
/// The driver, the time of the oldest ping, the statuses and the track.
type Buffer = (String, i64, Vec<Mark>, Vec<u8>);

/// The zone, the driver, when the first and the last ping were sent and received, whether inside, and the ping.
type Seen = (usize, String, (i64, i64, i64, i64, Option<bool>), Vec<u8>);

fn to_buffer(pings: &[Late]) -> Buffer {
    let marks = pings.iter().filter_map(|each| to_mark(each.stamp, each.clock_offset_ms, each.point));
    let to_fix = |each: &Late| Some(Fix::new(each.stamp, each.clock_offset_ms, each.point?));
    let mut fixes = pings.iter().filter_map(to_fix).collect();
    track::tidy(&mut fixes);
    let since_ms = pings.iter().map(|each| each.stamp.at_ms).min().unwrap_or(0);
    (pings[0].driver_id.clone(), since_ms, marks.collect(), track::encode(&fixes))
}

/// `runs` is indexed by partition. The first of the partitions is the ping's home, and the others get copies.
fn add_ping(runs: &mut Vec<batches::Run>, cell: Option<CellIndex>, value: &[u8], partitions: &[u16]) {
    let mut digits = itoa::Buffer::new();
    let key = cell.map(|cell| digits.format(u64::from(cell)).as_bytes());
    for (rank, partition) in partitions.iter().copied().map(usize::from).enumerate() {
        if runs.len() <= partition {
            runs.resize_with(partition + 1, Default::default);
        }
        runs[partition].push(key, Some(value), if rank == 0 { &[] } else { HALO_HEADERS });
    }
}

/// The partitioner. Its answers are cached, so the router seldom needs the GIL.
struct Asked<'p>(&'p Py<PyAny>);

impl Partitioner for Asked<'_> {
    type Error = PyErr;

    fn route_of(&self, cell: CellIndex) -> PyResult<Route> {
        Python::attach(|py| self.0.bind(py).call_method1("cell_to_route", (u64::from(cell),))?.extract())
    }

    fn partition_of(&self, driver_id: &str) -> PyResult<u16> {
        Python::attach(|py| self.0.bind(py).call_method1("id_to_partition", (driver_id,))?.extract())
    }
}

#[pyclass(module = "processors.kernel")]
pub struct PingRouter {
    router: route::PingRouter,
    /// The partitioner whose answers are cached.
    partitioner: Option<Py<PyAny>>,
}

#[pymethods]
impl PingRouter {
    #[new]
    fn new(partitions: u16, ttl_ms: i64, max_accuracy_m: f64, default_product: String) -> Self {
        let router = route::PingRouter::new(Rules { partitions, ttl_ms, max_accuracy_m, default_product });
        Self { router, partitioner: None }
    }

    fn route(&mut self, pings: &RecordBlock, now_ms: i64, partitioner: Bound<PyAny>) -> PyResult<Routed> {
        if !self.partitioner.as_ref().is_some_and(|known| known.is(&partitioner)) {
            self.router.reset_routes(partitioner.getattr("patch_mask")?.extract()?);
            self.partitioner = Some(partitioner.clone().unbind());
        }
        let (router, block, asked) = (&mut self.router, &pings.0, Asked(partitioner.as_unbound()));
        let (mut runs, mut refused) = (Vec::new(), Vec::new());
        let records = block
            .entries()
            .iter()
            .enumerate()
            .map(|(at, entry)| (at, block.body(entry).value, entry.time_ms));
        detach_if(partitioner.py(), block.entries().len() >= WORTH_THE_GIL_PINGS, || {
            router.route_all(records, now_ms, &asked, |at, outcome| match outcome {
                Outcome::Routed { cell, value, partitions } => add_ping(&mut runs, cell, value, partitions),
                Outcome::Dropped => {}
                Outcome::Refused(reason) => refused.push((at, reason)),
            })
        })?;
        let runs = runs.into_iter().enumerate().filter(|(_, run)| !run.is_empty());
        let runs = runs.map(|(partition, run)| (partition, Run(Arc::new(run))));
        let mut late = std::mem::take(&mut self.router.late);
        late.sort_by(|one, other| one.driver_id.cmp(&other.driver_id));
        let buffers = late.chunk_by(|one, other| one.driver_id == other.driver_id).map(to_buffer);
        Ok((runs.collect(), buffers.collect(), refused))
    }

    fn set_zones(&mut self, zones: Vec<(Rings, i64, i64)>) -> PyResult<()> {
        let timing = |(rings, grace_ms, period_ms)| (rings, Timing { grace_ms, period_ms });
        let (areas, timings): (Vec<_>, Vec<_>) = zones.into_iter().map(timing).unzip();
        let visits = Visits::new(to_boundaries(&areas)?, timings.into_iter());
        self.router.visits = (!areas.is_empty()).then_some(visits);
        Ok(())
    }

    fn take_sightings(&mut self, now_ms: i64) -> Vec<Seen> {
        let Some(visits) = &mut self.router.visits else { return Vec::new() };
        visits.flush(now_ms);
        let seen = visits.news.drain(..).map(|(id, Sighting { zone, first, last, is_inside, ping })| {
            (
                zone,
                id.into(),
                (first.sent_ms, first.received_ms, last.sent_ms, last.received_ms, is_inside),
                ping,
            )
        });
        seen.collect()
    }

    #[getter]
    fn has_visits(&self) -> bool {
        self.router.visits.as_ref().is_some_and(|visits| !visits.is_empty())
    }

    fn take_counts(&mut self) -> BTreeMap<&'static str, usize> {
        let counts = std::mem::take(&mut self.router.counts);
        BTreeMap::from([
            ("out_of_order_pings", counts.out_of_order),
            ("stale_pings", counts.stale),
            ("inaccurate_pings", counts.inaccurate),
            ("ignored_ping_fields", counts.ignored_fields),
        ])
    }

    #[getter]
    fn recent_drivers(&self) -> usize {
        self.router.recent_drivers()
    }

    fn forget(&mut self) {
        self.router.forget();
    }
}
