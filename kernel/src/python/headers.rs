use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyString, PyTuple};

use crate::batches::{Body, Header};

#[derive(FromPyObject)]
pub struct GivenHeaders<'py>(#[pyo3(from_py_with = pairs)] Vec<Pair<'py>>);

type Pair<'py> = (Bound<'py, PyString>, Option<Bound<'py, PyBytes>>);

/// Most records have no headers, and asking that is cheaper than iterating.
fn pairs<'py>(headers: &Bound<'py, PyAny>) -> PyResult<Vec<Pair<'py>>> {
    if headers.is_truthy()? { headers.extract() } else { Ok(Vec::new()) }
}

impl GivenHeaders<'_> {
    pub fn read(&self) -> PyResult<Vec<Header<'_>>> {
        let headers = self.0.iter();
        headers
            .map(|(name, value)| Ok((name.to_str()?, value.as_ref().map_or(&[][..], |v| v.as_bytes()))))
            .collect()
    }
}

/// A list, or for no headers the empty tuple, which is the default of `Incoming` and `Outgoing`.
pub fn to_python<'py>(py: Python<'py>, body: Body) -> PyResult<Bound<'py, PyAny>> {
    let headers = body.headers();
    if headers.is_empty() { Ok(PyTuple::empty(py).into_any()) } else { headers.into_pyobject(py) }
}
