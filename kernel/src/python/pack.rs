use std::sync::Arc;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use super::headers::{GivenHeaders, to_python};
use super::{WORTH_THE_GIL_BYTES, detach_if};
use crate::batches::{self, Codec, Producer};

type Field<'b> = Option<&'b [u8]>;
type Given<'py> = (Option<Bound<'py, PyBytes>>, Option<Bound<'py, PyBytes>>, GivenHeaders<'py>);
/// A key, a value and headers.
type Undated<'b, 'py> = (Field<'b>, Field<'b>, Bound<'py, PyAny>);
type Dated<'b, 'py> = (Field<'b>, Field<'b>, Bound<'py, PyAny>, i64);

#[pyclass(module = "processors.kernel", frozen)]
pub struct Run(pub(super) Arc<batches::Run>);

#[pymethods]
impl Run {
    #[new]
    fn new(records: &Bound<PyAny>) -> PyResult<Self> {
        let mut run = batches::Run::default();
        for record in records.try_iter()? {
            let (key, value, headers): Given = record?.extract()?;
            let [key, value] = [&key, &value].map(|field| field.as_ref().map(|bytes| bytes.as_bytes()));
            run.push(key, value, &headers.read()?);
        }
        Ok(Self(Arc::new(run)))
    }

    fn __len__(&self) -> usize {
        self.0.len()
    }

    #[getter]
    fn size(&self) -> usize {
        self.0.size()
    }

    fn records<'py>(&self, py: Python<'py>) -> PyResult<Vec<Undated<'_, 'py>>> {
        self.0.bodies().map(|body| Ok((body.key, body.value, to_python(py, body)?))).collect()
    }
}

#[pyclass(module = "processors.kernel")]
pub struct Packer(batches::Packer);

/// No method runs Python code or releases the GIL while it has the packer, so threads can share one.
#[pymethods]
impl Packer {
    #[new]
    fn new() -> Self {
        Self(batches::Packer::default())
    }

    fn add(
        this: &Bound<Self>,
        key: Field,
        value: Field,
        headers: GivenHeaders,
        time_ms: i64,
    ) -> PyResult<()> {
        let mut run = batches::Run::default();
        run.push(key, value, &headers.read()?);
        this.try_borrow_mut()?.0.add(Arc::new(run), time_ms);
        Ok(())
    }

    fn add_run(&mut self, run: &Run, time_ms: i64) {
        self.0.add(run.0.clone(), time_ms);
    }

    fn __len__(&self) -> usize {
        self.0.len()
    }

    #[getter]
    fn size(&self) -> usize {
        self.0.size()
    }

    fn take(this: &Bound<Self>, most_bytes: usize) -> PyResult<Option<Batch>> {
        Ok(this.try_borrow_mut()?.0.take(most_bytes).map(Batch))
    }
}

#[pyclass(module = "processors.kernel", frozen)]
pub struct Batch(batches::Batch);

#[pymethods]
impl Batch {
    fn __len__(&self) -> usize {
        self.0.count()
    }

    #[getter]
    fn size(&self) -> usize {
        self.0.size()
    }

    #[getter]
    fn payload_bytes(&self) -> usize {
        self.0.bodies().flat_map(|(body, _)| [body.key, body.value]).flatten().map(<[u8]>::len).sum()
    }

    fn seal(
        &self,
        py: Python,
        codec: &str,
        producer_id: i64,
        epoch: i16,
        sequence: i32,
    ) -> PyResult<Vec<u8>> {
        let named = Codec::ALL.into_iter().find(|each| each.name() == codec);
        let codec = named.ok_or_else(|| PyValueError::new_err(format!("{codec} is no compression type")))?;
        let producer = Producer { id: producer_id, epoch, sequence };
        let is_long = codec != Codec::None && self.0.size() >= WORTH_THE_GIL_BYTES;
        Ok(detach_if(py, is_long, || self.0.seal(codec, producer))?)
    }

    fn split(&self) -> PyResult<(Self, Self)> {
        let halves = self.0.split().map(|(first, rest)| (Self(first), Self(rest)));
        halves.ok_or_else(|| PyValueError::new_err("a batch of one record cannot be split"))
    }

    fn records<'py>(&self, py: Python<'py>) -> PyResult<Vec<Dated<'_, 'py>>> {
        self.0
            .bodies()
            .map(|(body, time_ms)| Ok((body.key, body.value, to_python(py, body)?, time_ms)))
            .collect()
    }
}
