use h3o::CellIndex;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

use super::located;
use crate::places::{self, PlaceStore};

struct Scanner<'py>(Bound<'py, PyAny>);

impl PlaceStore for Scanner<'_> {
    type Value = PyBackedBytes;
    type Error = PyErr;

    fn may_hold_places(&self, block: CellIndex) -> PyResult<bool> {
        self.0.call_method1(pyo3::intern!(self.0.py(), "may_hold_places"), (u64::from(block),))?.extract()
    }

    fn values_in(&self, cell: CellIndex) -> PyResult<Vec<PyBackedBytes>> {
        self.0.call_method1(pyo3::intern!(self.0.py(), "values_in"), (u64::from(cell),))?.extract()
    }
}

#[pyfunction]
pub fn nearest_places(
    scanner: Bound<PyAny>,
    point: (f64, f64),
    radius_m: f64,
    most: usize,
) -> PyResult<(Vec<(f64, PyBackedBytes)>, usize)> {
    let nearby = places::nearest(&Scanner(scanner), located(point)?, radius_m, most)?;
    Ok((nearby.values, nearby.scanned))
}
