use pyo3::exceptions::PyIndexError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBytes, PyString, PyType};

use super::headers::{GivenHeaders, to_python};
use super::{WORTH_THE_GIL_BYTES, detach_if};
use crate::batches::{self, Block, Budget, Entry, Refusal, Source};

const SCHEMA_ID_HEADER: &str = "__value_schema_id";

type Bytes<'py> = Option<Bound<'py, PyBytes>>;
type Incoming<'py> = (Bound<'py, PyString>, i32, i64, i64, Bytes<'py>, Bytes<'py>, GivenHeaders<'py>);

#[pyclass(module = "processors.kernel", frozen, sequence)]
pub struct RecordBlock(pub(super) Block);

#[pymethods]
impl RecordBlock {
    #[new]
    #[pyo3(signature = (records=None))]
    fn new(records: Option<&Bound<PyAny>>) -> PyResult<Self> {
        let mut block = Block::default();
        for record in records.map(|records| records.try_iter()).transpose()?.into_iter().flatten() {
            let (topic, partition, offset, time_ms, key, value, headers): Incoming = record?.extract()?;
            let (key, value) =
                (key.as_ref().map(|each| each.as_bytes()), value.as_ref().map(|each| each.as_bytes()));
            block.push((topic.to_str()?, partition), (offset, time_ms), (key, value, &headers.read()?));
        }
        Ok(Self(block))
    }

    #[staticmethod]
    fn join(blocks: Vec<Bound<Self>>) -> Self {
        let mut joined = Block::default();
        blocks.iter().for_each(|block| joined.extend(&block.get().0));
        Self(joined)
    }

    fn __len__(&self) -> usize {
        self.0.entries().len()
    }

    fn __getitem__<'py>(&self, py: Python<'py>, position: isize) -> PyResult<Bound<'py, PyAny>> {
        let at =
            if position < 0 { self.__len__().checked_add_signed(position) } else { Some(position as usize) };
        let entry = at.and_then(|at| self.0.entries().get(at));
        self.to_incoming(py, entry.ok_or_else(|| PyIndexError::new_err("the block has no such record"))?)
    }

    fn records<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyAny>>> {
        self.0.entries().iter().map(|entry| self.to_incoming(py, entry)).collect()
    }

    fn values(&self) -> Vec<Option<&[u8]>> {
        self.0.entries().iter().map(|entry| self.0.body(entry).value).collect()
    }

    fn times_ms(&self) -> Vec<i64> {
        self.0.entries().iter().map(|entry| entry.time_ms).collect()
    }

    fn slice(&self, start: usize, stop: usize) -> Self {
        Self(self.0.with(self.0.entries().iter().take(stop).skip(start)))
    }

    fn since(&self, time_ms: i64) -> Self {
        Self(self.0.since(time_ms))
    }

    fn may_name_schemas(&self) -> bool {
        self.0.entries().iter().map(|entry| self.0.body(entry)).any(|body| {
            matches!(body.value, Some([0 | 1, ..]))
                || body.headers().iter().any(|&(name, _)| name == SCHEMA_ID_HEADER)
        })
    }

    #[getter]
    fn last_time_ms(&self) -> Option<i64> {
        self.0.entries().last().map(|entry| entry.time_ms)
    }

    #[getter]
    fn size(&self) -> usize {
        self.0.size()
    }
}

impl RecordBlock {
    fn to_incoming<'py>(&self, py: Python<'py>, entry: &Entry) -> PyResult<Bound<'py, PyAny>> {
        static INCOMING: PyOnceLock<Py<PyType>> = PyOnceLock::new();
        let (Source { topic, partition }, body) = (self.0.source(entry), self.0.body(entry));
        let fields =
            (&**topic, partition, entry.offset, entry.time_ms, body.key, body.value, to_python(py, body)?);
        INCOMING.import(py, "processors.schema.records", "Incoming")?.call1(fields)
    }
}

#[pyclass(module = "processors.kernel")]
pub struct Unpacker {
    unpacker: batches::Unpacker<PyBackedBytes>,
    #[pyo3(get)]
    stale: usize,
    refusal: Option<Refusal>,
}

#[pymethods]
impl Unpacker {
    #[new]
    #[pyo3(signature = (data, topic, partition, offset, aborted=Vec::new(), log_end=i64::MAX))]
    fn new(
        data: PyBackedBytes,
        topic: &str,
        partition: i32,
        offset: i64,
        aborted: Vec<(i64, i64)>,
        log_end: i64,
    ) -> Self {
        let source = Source { topic: topic.into(), partition };
        Self {
            unpacker: batches::Unpacker::new(data, source, offset, log_end, aborted),
            stale: 0,
            refusal: None,
        }
    }

    #[pyo3(signature = (most_records, most_bytes=4 << 20, since_ms=None))]
    fn take(
        &mut self,
        py: Python,
        most_records: usize,
        most_bytes: usize,
        since_ms: Option<i64>,
    ) -> RecordBlock {
        let (unpacker, budget) = (&mut self.unpacker, Budget { records: most_records, bytes: most_bytes });
        let is_long = unpacker.bytes_left() >= WORTH_THE_GIL_BYTES;
        let taken = detach_if(py, is_long, || unpacker.take(budget, since_ms.unwrap_or(i64::MIN)));
        (self.stale, self.refusal) = (taken.stale, taken.refusal);
        RecordBlock(taken.block)
    }

    #[getter]
    fn next_offset(&self) -> i64 {
        self.unpacker.next_offset()
    }

    #[getter]
    fn end_offset(&self) -> i64 {
        self.unpacker.end_offset()
    }

    #[getter]
    fn leader_epoch(&self) -> i32 {
        self.unpacker.leader_epoch
    }

    #[getter]
    fn is_done(&self) -> bool {
        self.unpacker.is_done()
    }

    #[getter]
    fn refused(&self) -> Vec<(i64, i64, String)> {
        self.refusal
            .iter()
            .map(|each| (each.first_offset, each.last_offset, each.fault.to_string()))
            .collect()
    }
}
