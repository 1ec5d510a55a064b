//! Gathers one partition's records into batches. A record's bytes are not copied until its batch is sealed.

use std::collections::VecDeque;
use std::io;
use std::ops::Range;
use std::sync::Arc;

use super::Codec;
use super::frame::{HEADER_BYTES, Label, Producer};
use super::record::{Body, Header, Record};

/// Records in order, as the bodies that they will have in a batch.
#[derive(Default)]
pub struct Run {
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl Run {
    #[inline]
    pub fn push(&mut self, key: Option<&[u8]>, value: Option<&[u8]>, headers: &[Header]) {
        Body::write(&mut self.bytes, key, value, headers);
        self.ends.push(self.bytes.len());
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    pub fn bodies(&self) -> impl Iterator<Item = Body<'_>> {
        (0..self.len()).filter_map(|at| Body::read(self.bytes_of(at)))
    }

    #[inline]
    fn bytes_of(&self, at: usize) -> &[u8] {
        &self.bytes[at.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[at]]
    }
}

/// Some of a run's records. It is never empty.
#[derive(Clone)]
struct Piece {
    run: Arc<Run>,
    records: Range<usize>,
    time_ms: i64,
}

/// One partition's records that wait to be sent.
#[derive(Default)]
pub struct Packer {
    pieces: VecDeque<Piece>,
    len: usize,
    size: usize,
}

impl Packer {
    pub fn add(&mut self, run: Arc<Run>, time_ms: i64) {
        if !run.is_empty() {
            self.len += run.len();
            self.size += run.size();
            self.pieces.push_back(Piece { records: 0..run.len(), run, time_ms });
        }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The bytes of the records' keys, values and headers.
    pub fn size(&self) -> usize {
        self.size
    }

    /// The oldest records that fit in a batch of that size before compression, but one at least.
    pub fn take(&mut self, most_bytes: usize) -> Option<Batch> {
        self.take_up_to(usize::MAX, most_bytes)
    }

    fn take_up_to(&mut self, most_records: usize, most_bytes: usize) -> Option<Batch> {
        let base_ms = self.pieces.front()?.time_ms;
        let mut batch = Batch { pieces: Vec::new(), len: 0, size: HEADER_BYTES, base_ms };
        while let Some(piece) = self.pieces.front_mut() {
            let (first, time_delta) = (piece.records.start, piece.time_ms.wrapping_sub(base_ms));
            for at in piece.records.clone() {
                let body = piece.run.bytes_of(at);
                let size = batch.size + Record { time_delta, offset_delta: batch.len as i64, body }.size();
                if batch.len > 0 && (size > most_bytes || batch.len >= most_records) {
                    break;
                }
                (batch.len, batch.size, piece.records.start) = (batch.len + 1, size, at + 1);
                self.size -= body.len();
            }
            if first < piece.records.start {
                batch.pieces.push(Piece { records: first..piece.records.start, ..piece.clone() });
            }
            if !piece.records.is_empty() {
                break;
            }
            self.pieces.pop_front();
        }
        self.len -= batch.len;
        Some(batch)
    }
}

/// Records that are sent together. It is never empty.
pub struct Batch {
    pieces: Vec<Piece>,
    len: usize,
    size: usize,
    base_ms: i64,
}

impl Batch {
    pub fn count(&self) -> usize {
        self.len
    }

    /// Its size when it is sealed without compression.
    pub fn size(&self) -> usize {
        self.size
    }

    /// Each record's body and time.
    pub fn bodies(&self) -> impl Iterator<Item = (Body<'_>, i64)> {
        self.records().filter_map(|(bytes, time_ms)| Some((Body::read(bytes)?, time_ms)))
    }

    pub fn seal(&self, codec: Codec, producer: Producer) -> io::Result<Vec<u8>> {
        if i32::try_from(self.size).is_err() {
            return Err(io::Error::other("a batch cannot have over 2 GiB"));
        }
        let mut sealed = Vec::with_capacity(self.size);
        sealed.resize(HEADER_BYTES, 0);
        for (offset_delta, (body, time_ms)) in (0..).zip(self.records()) {
            Record { time_delta: time_ms.wrapping_sub(self.base_ms), offset_delta, body }.write(&mut sealed);
        }
        if codec != Codec::None {
            let plain = std::mem::replace(&mut sealed, vec![0; HEADER_BYTES]);
            codec.compress(&plain[HEADER_BYTES..], &mut sealed)?;
        }
        let max_ms = self.pieces.iter().map(|piece| piece.time_ms).fold(self.base_ms, i64::max);
        Label { codec, producer, count: self.len as i32, base_ms: self.base_ms, max_ms }.write(&mut sealed);
        Ok(sealed)
    }

    /// The first half of the records, and the rest. None if there is only one.
    pub fn split(&self) -> Option<(Self, Self)> {
        let size = self.records().map(|(body, _)| body.len()).sum();
        let mut packer = Packer { pieces: self.pieces.clone().into(), len: self.len, size };
        Some((packer.take_up_to(self.len / 2, usize::MAX)?, packer.take(usize::MAX)?))
    }

    fn records(&self) -> impl Iterator<Item = (&[u8], i64)> {
        self.pieces
            .iter()
            .flat_map(|piece| piece.records.clone().map(|at| (piece.run.bytes_of(at), piece.time_ms)))
    }
}
