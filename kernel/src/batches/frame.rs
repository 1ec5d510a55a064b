//! A batch's header, and where one batch ends and the next begins.

use std::ops::Range;

use super::{Codec, Fault};

// Where the header's fields begin. The old formats have the offset, the length and the magic there too.
const BASE_OFFSET: usize = 0;
const LENGTH: usize = 8;
const LEADER_EPOCH: usize = 12;
const MAGIC: usize = 16;
const CHECKSUM: usize = 17;
const ATTRIBUTES: usize = 21;
const LAST_OFFSET_DELTA: usize = 23;
const BASE_TIME: usize = 27;
const MAX_TIME: usize = 35;
const PRODUCER_ID: usize = 43;
const PRODUCER_EPOCH: usize = 51;
const BASE_SEQUENCE: usize = 53;
const COUNT: usize = 57;
pub const HEADER_BYTES: usize = 61;
/// The length counts the bytes after its own field.
const UNCOUNTED_BYTES: usize = 12;

const CODEC_BITS: u8 = 0b111;
const LOG_APPEND_TIME: u8 = 1 << 3;
const TRANSACTIONAL: u8 = 1 << 4;
const CONTROL: u8 = 1 << 5;

/// One batch of any format, which may be damaged.
#[derive(Clone, Copy)]
pub struct Frame<'d> {
    pub bytes: &'d [u8],
    pub base_offset: i64,
    header: Result<Head<'d>, Fault>,
}

impl<'d> Frame<'d> {
    /// The first batch in the data. None if it is cut, as a broker may cut the last one in a response.
    pub fn first_of(data: &'d [u8]) -> Option<Self> {
        let base_offset = i64::from_be_bytes(*data.get(BASE_OFFSET..)?.first_chunk()?);
        let length = i32::from_be_bytes(*data.get(LENGTH..)?.first_chunk()?);
        let size = usize::try_from(length).unwrap_or(0) + UNCOUNTED_BYTES;
        let bytes = data.get(..size)?;
        let (bytes, header) = match (bytes.get(MAGIC), bytes.first_chunk()) {
            (Some(2), Some(header)) => (bytes, Ok(Head(header))),
            (Some(&magic @ (0 | 1)), _) => (bytes, Err(Fault::OldFormat(magic))),
            // The length cannot be trusted, so no later batch can be found.
            _ => (data, Err(Fault::Header)),
        };
        Some(Self { bytes, base_offset, header })
    }

    /// The header, if the checksum is right.
    pub fn checked(&self) -> Result<Head<'d>, Fault> {
        let header = self.header?;
        let is_right = u32::from_be_bytes(header.field(CHECKSUM)) == checksum(self.bytes);
        is_right.then_some(header).ok_or(Fault::Checksum)
    }

    /// The header, even if it may be damaged.
    pub fn unchecked(&self) -> Option<Head<'d>> {
        self.header.ok()
    }

    /// The offsets that a reader at `position` passes with this batch. `rest` is the data that follows it, and
    /// `log` runs from the offset that was fetched to the log's end.
    ///
    /// The checksum does not cover the base offset. That is damaged if it falls back among the batches just read,
    /// or jumps past the next batch or the log's end.
    pub fn offsets(&self, position: i64, rest: &[u8], log: &Range<i64>) -> Offsets {
        let (start, end) = (self.start(position), self.end(position, rest));
        let next = Frame::first_of(rest).map(|next| next.base_offset).filter(|&base| base <= log.end);
        let falls_back = position > log.start && self.base_offset < position;
        if falls_back || (start > position && end > next.unwrap_or(log.end)) {
            let range = position..next.map_or(position + 1, |base| base.max(position));
            return Offsets { range, is_damaged: true };
        }
        Offsets { range: start..end, is_damaged: false }
    }

    fn start(&self, position: i64) -> i64 {
        // In the old formats, a compressed batch is labelled with its last offset.
        if matches!(self.header, Err(Fault::OldFormat(_))) {
            position
        } else {
            position.max(self.base_offset)
        }
    }

    fn end(&self, position: i64, rest: &[u8]) -> i64 {
        let last_delta = match self.header {
            Err(Fault::OldFormat(_)) => Some(0),
            // The delta and the count vouch for each other, unless compaction has removed records.
            Ok(header) if header.last_delta() + 1 == header.count() => Some(header.last_delta()),
            _ => self.checked().ok().map(|header| header.last_delta()),
        };
        let end = match (last_delta.filter(|&delta| delta >= 0), Frame::first_of(rest)) {
            (Some(delta), _) => self.base_offset.saturating_add(delta + 1),
            (None, Some(next)) => next.base_offset,
            // A longer step might pass good records. If the batch has more, the broker sends it again.
            (None, None) => self.start(position).saturating_add(1),
        };
        end.max(position)
    }
}

pub struct Offsets {
    /// If the base offset is damaged, these are the offsets that the batch must really have held.
    pub range: Range<i64>,
    pub is_damaged: bool,
}

/// The header of a batch in format 2.
#[derive(Clone, Copy)]
pub struct Head<'d>(&'d [u8; HEADER_BYTES]);

impl Head<'_> {
    pub fn codec(&self) -> Result<Codec, Fault> {
        Codec::numbered(self.flags() & CODEC_BITS)
    }

    pub fn is_transactional(&self) -> bool {
        self.flags() & TRANSACTIONAL != 0
    }

    /// Whether the batch holds the marker that ends a transaction.
    pub fn is_control(&self) -> bool {
        self.flags() & CONTROL != 0
    }

    /// The time of all the batch's records, if the topic has the broker date them.
    pub fn append_ms(&self) -> Option<i64> {
        (self.flags() & LOG_APPEND_TIME != 0).then(|| i64::from_be_bytes(self.field(MAX_TIME)))
    }

    pub fn base_ms(&self) -> i64 {
        i64::from_be_bytes(self.field(BASE_TIME))
    }

    pub fn leader_epoch(&self) -> i32 {
        i32::from_be_bytes(self.field(LEADER_EPOCH))
    }

    pub fn producer_id(&self) -> i64 {
        i64::from_be_bytes(self.field(PRODUCER_ID))
    }

    pub fn last_delta(&self) -> i64 {
        i32::from_be_bytes(self.field(LAST_OFFSET_DELTA)).into()
    }

    pub fn count(&self) -> i64 {
        i32::from_be_bytes(self.field(COUNT)).into()
    }

    fn flags(&self) -> u8 {
        self.0[ATTRIBUTES + 1]
    }

    fn field<const SIZE: usize>(&self, start: usize) -> [u8; SIZE] {
        std::array::from_fn(|at| self.0[start + at])
    }
}

/// What a broker needs to recognise a batch that is sent twice.
#[derive(Clone, Copy)]
pub struct Producer {
    pub id: i64,
    pub epoch: i16,
    pub sequence: i32,
}

/// The header of a batch that is being written.
pub struct Label {
    pub codec: Codec,
    pub producer: Producer,
    pub count: i32,
    pub base_ms: i64,
    pub max_ms: i64,
}

impl Label {
    /// The batch must begin with `HEADER_BYTES` zeros, and have its records after them.
    pub fn write(&self, batch: &mut [u8]) {
        let length = (batch.len() - UNCOUNTED_BYTES) as i32;
        let mut put = |start: usize, field: &[u8]| batch[start..start + field.len()].copy_from_slice(field);
        put(LENGTH, &length.to_be_bytes());
        put(LEADER_EPOCH, &(-1_i32).to_be_bytes());
        put(MAGIC, &[2]);
        put(ATTRIBUTES, &(self.codec as i16).to_be_bytes());
        put(LAST_OFFSET_DELTA, &(self.count - 1).to_be_bytes());
        put(BASE_TIME, &self.base_ms.to_be_bytes());
        put(MAX_TIME, &self.max_ms.to_be_bytes());
        put(PRODUCER_ID, &self.producer.id.to_be_bytes());
        put(PRODUCER_EPOCH, &self.producer.epoch.to_be_bytes());
        put(BASE_SEQUENCE, &self.producer.sequence.to_be_bytes());
        put(COUNT, &self.count.to_be_bytes());
        let checksum = checksum(batch);
        batch[CHECKSUM..ATTRIBUTES].copy_from_slice(&checksum.to_be_bytes());
    }
}

fn checksum(batch: &[u8]) -> u32 {
    crc32c::crc32c(&batch[ATTRIBUTES..])
}
