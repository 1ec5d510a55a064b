use pyo3::prelude::*;

use super::boundaries::to_boundaries;
use super::located;
use crate::boundaries::Rings;
use crate::supply::{self, Disc};

#[pyclass(module = "processors.kernel", frozen)]
pub struct HoldingArea(pub supply::HoldingArea);

#[pymethods]
impl HoldingArea {
    #[new]
    fn new(rings: Rings, centre: (f64, f64), radius_m: f64) -> PyResult<Self> {
        Ok(Self(supply::HoldingArea { shape: to_boundaries(&[rings])?, bounds: to_disc(centre, radius_m)? }))
    }
}

pub fn to_disc(centre: (f64, f64), radius_m: f64) -> PyResult<Disc> {
    located(centre).map(|(centre, cell)| Disc { centre, cell, radius_m })
}
