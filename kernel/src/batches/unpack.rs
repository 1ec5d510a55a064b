//! Reads what one fetch gave for one partition, a bounded piece at a time.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::Arc;

use hashbrown::HashSet;

use super::Fault;
use super::block::{Block, Chunk, Source, is_since};
use super::frame::{Frame, HEADER_BYTES, Head, Offsets};
use super::record::{Body, Record};

/// How much one call may read, including what it drops.
#[derive(Clone, Copy)]
pub struct Budget {
    pub records: usize,
    pub bytes: usize,
}

impl Budget {
    fn is_spent(&self) -> bool {
        self.records == 0 || self.bytes == 0
    }

    fn spend(&mut self, bytes: usize) {
        (self.records, self.bytes) = (self.records.saturating_sub(1), self.bytes.saturating_sub(bytes));
    }
}

#[derive(Debug, PartialEq, Eq)]
pub struct Refusal {
    pub first_offset: i64,
    pub last_offset: i64,
    pub fault: Fault,
}

#[derive(Default)]
pub struct Taken {
    pub block: Block,
    /// How many records were dropped for their age.
    pub stale: usize,
    /// A refusal ends the call, since it may have cost as much work as the largest batch.
    pub refusal: Option<Refusal>,
}

/// Follows which producers are within a transaction that was aborted.
struct Aborted {
    /// Each one's producer and first offset, with the earliest last.
    ahead: Vec<(i64, i64)>,
    producers: HashSet<i64>,
}

impl Aborted {
    /// Call with each batch in turn. Returns whether the batch is a marker or was aborted.
    fn hides(&mut self, header: Head, end: i64) -> bool {
        while let Some((producer, _)) = self.ahead.pop_if(|(_, first_offset)| *first_offset < end) {
            self.producers.insert(producer);
        }
        if header.is_control() {
            // A producer has one transaction at a time, so its next marker ends the aborted one.
            self.producers.remove(&header.producer_id());
            return true;
        }
        header.is_transactional() && self.producers.contains(&header.producer_id())
    }
}

/// A batch that was unpacked and found whole.
struct Opened {
    chunk: Arc<Chunk>,
    read_bytes: usize,
    base_offset: i64,
    end_offset: i64,
    base_ms: i64,
    append_ms: Option<i64>,
}

impl Opened {
    fn new(frame: Frame, header: Head, end_offset: i64, source: &Source) -> Result<Self, Fault> {
        // Compaction can leave a header with no data, not even a codec's.
        let packed = &frame.bytes[HEADER_BYTES..];
        let bytes = if packed.is_empty() { Vec::new() } else { header.codec()?.decompress(packed)? };
        if frame.base_offset.checked_add(header.last_delta() + 1).is_none() {
            return Err(Fault::Header);
        }
        check_records(&bytes, header).ok_or(Fault::Records)?;
        Ok(Self {
            chunk: Arc::new(Chunk { source: source.clone(), bytes }),
            read_bytes: 0,
            base_offset: frame.base_offset,
            end_offset,
            base_ms: header.base_ms(),
            append_ms: header.append_ms(),
        })
    }

    /// Returns whether the batch has been read to its end.
    fn read(&mut self, position: &mut i64, budget: &mut Budget, since_ms: i64, taken: &mut Taken) -> bool {
        let bytes = &self.chunk.bytes;
        let mut rest = &bytes[self.read_bytes..];
        while !budget.is_spent()
            && let Some(Record { time_delta, offset_delta, body }) = Record::read(&mut rest)
        {
            let (offset, end) = (self.base_offset + offset_delta, bytes.len() - rest.len());
            if offset >= *position {
                *position = offset + 1;
                budget.spend(end - self.read_bytes);
                let time_ms = self.append_ms.unwrap_or(self.base_ms.wrapping_add(time_delta));
                if is_since(time_ms, since_ms) {
                    taken.block.share(&self.chunk, end - body.len()..end, offset, time_ms);
                } else {
                    taken.stale += 1;
                }
            }
            self.read_bytes = end;
        }
        rest.is_empty()
    }
}

/// A batch is given whole or not at all, so all its records are checked before the first is given.
fn check_records(mut bytes: &[u8], header: Head) -> Option<()> {
    let (mut count, mut allowed_deltas) = (0, 0..header.last_delta() + 1);
    while !bytes.is_empty() {
        let record = Record::read(&mut bytes).filter(|each| allowed_deltas.contains(&each.offset_delta))?;
        Body::read(record.body)?;
        (count, allowed_deltas.start) = (count + 1, record.offset_delta + 1);
    }
    (count == header.count()).then_some(())
}

pub struct Unpacker<Data> {
    data: Data,
    source: Source,
    aborted: Aborted,
    /// Where in the data the first batch begins that has not been opened.
    read_bytes: usize,
    opened: Option<Opened>,
    next_offset: i64,
    end_offset: i64,
    log: Range<i64>,
    /// The highest of any whole batch, or -1.
    pub leader_epoch: i32,
}

impl<Data: AsRef<[u8]>> Unpacker<Data> {
    /// Records before `offset` are left out. `aborted` has each such transaction's producer and first offset.
    pub fn new(data: Data, source: Source, offset: i64, log_end: i64, mut aborted: Vec<(i64, i64)>) -> Self {
        let (mut rest, mut end_offset, mut leader_epoch) = (data.as_ref(), offset, -1);
        let log = offset..log_end;
        while let Some(frame) = Frame::first_of(rest) {
            rest = &rest[frame.bytes.len()..];
            end_offset = frame.offsets(end_offset, rest, &log).range.end;
            leader_epoch = leader_epoch.max(frame.unchecked().map_or(-1, |header| header.leader_epoch()));
        }
        aborted.sort_unstable_by_key(|&(_, first_offset)| Reverse(first_offset));
        let aborted = Aborted { ahead: aborted, producers: HashSet::new() };
        Self {
            data,
            source,
            aborted,
            read_bytes: 0,
            opened: None,
            next_offset: offset,
            end_offset,
            log,
            leader_epoch,
        }
    }

    /// The position after all that was taken or passed over.
    pub fn next_offset(&self) -> i64 {
        self.next_offset
    }

    /// What `next_offset` will be at the end.
    pub fn end_offset(&self) -> i64 {
        self.end_offset
    }

    pub fn is_done(&self) -> bool {
        self.next_offset == self.end_offset
    }

    /// The bytes that are left, whether compressed or not.
    pub fn bytes_left(&self) -> usize {
        let opened = self.opened.as_ref().map_or(0, |batch| batch.chunk.bytes.len() - batch.read_bytes);
        opened + self.data.as_ref().len() - self.read_bytes
    }

    pub fn take(&mut self, mut budget: Budget, since_ms: i64) -> Taken {
        let mut taken = Taken::default();
        while !(budget.is_spent() || self.is_done() || taken.refusal.is_some()) {
            if let Some(batch) = &mut self.opened {
                if batch.read(&mut self.next_offset, &mut budget, since_ms, &mut taken) {
                    (self.next_offset, self.opened) = (batch.end_offset, None);
                }
            } else {
                taken.refusal = self.open_next().err();
            }
        }
        taken
    }

    /// Opens the next batch, or passes over it.
    fn open_next(&mut self) -> Result<(), Refusal> {
        let data = &self.data.as_ref()[self.read_bytes..];
        let Some(frame) = Frame::first_of(data) else {
            self.next_offset = self.end_offset;
            return Ok(());
        };
        self.read_bytes += frame.bytes.len();
        let position = self.next_offset;
        let Offsets { range: Range { start, end }, is_damaged } =
            frame.offsets(position, &data[frame.bytes.len()..], &self.log);
        // Even a damaged marker must end its transaction, or the producer's later records would be lost.
        let is_hidden = frame.unchecked().is_some_and(|header| self.aborted.hides(header, end));
        self.next_offset = end;
        if start >= end {
            return Ok(());
        }
        let refusal = |fault| Refusal { first_offset: start, last_offset: end - 1, fault };
        let header = if is_damaged { Err(Fault::Header) } else { frame.checked() }.map_err(refusal)?;
        if !is_hidden {
            self.opened = Some(Opened::new(frame, header, end, &self.source).map_err(refusal)?);
            self.next_offset = position;
        }
        Ok(())
    }
}
