//! Records that were read. They stay in the bytes of their batches, which blocks share.

use std::ops::Range;
use std::sync::Arc;

use super::record::{Body, Header};
use crate::grammar::times::received_ms;

/// The partition that records came from.
#[derive(Clone)]
pub struct Source {
    pub topic: Arc<str>,
    pub partition: i32,
}

#[derive(Clone)]
pub(super) struct Chunk {
    pub source: Source,
    pub bytes: Vec<u8>,
}

#[derive(Clone)]
pub struct Entry {
    pub offset: i64,
    pub time_ms: i64,
    chunk: usize,
    body: Range<usize>,
}

/// A record without a time is never too old, and a time in seconds counts as such.
pub(super) fn is_since(time_ms: i64, since_ms: i64) -> bool {
    received_ms(time_ms, since_ms) >= since_ms
}

#[derive(Default)]
pub struct Block {
    chunks: Vec<Arc<Chunk>>,
    entries: Vec<Entry>,
}

impl Block {
    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    #[inline]
    pub fn body(&self, entry: &Entry) -> Body<'_> {
        // Each body was checked or written before it got its entry.
        Body::read(&self.chunks[entry.chunk].bytes[entry.body.clone()]).unwrap_or_default()
    }

    pub fn source(&self, entry: &Entry) -> &Source {
        &self.chunks[entry.chunk].source
    }

    /// The bytes of the records' keys, values and headers.
    pub fn size(&self) -> usize {
        self.entries.iter().map(|entry| entry.body.len()).sum()
    }

    /// A block of some of this block's entries.
    pub fn with<'b>(&'b self, entries: impl IntoIterator<Item = &'b Entry>) -> Self {
        let mut block = Self::default();
        for entry in entries {
            block.share(&self.chunks[entry.chunk], entry.body.clone(), entry.offset, entry.time_ms);
        }
        block
    }

    pub fn since(&self, since_ms: i64) -> Self {
        self.with(self.entries.iter().filter(|entry| is_since(entry.time_ms, since_ms)))
    }

    pub fn extend(&mut self, other: &Self) {
        let earlier = self.chunks.len();
        self.chunks.extend_from_slice(&other.chunks);
        let moved = |entry: &Entry| Entry { chunk: earlier + entry.chunk, ..entry.clone() };
        self.entries.extend(other.entries.iter().map(moved));
    }

    /// Adds a record that came from no batch.
    pub fn push(
        &mut self,
        (topic, partition): (&str, i32),
        (offset, time_ms): (i64, i64),
        (key, value, headers): (Option<&[u8]>, Option<&[u8]>, &[Header]),
    ) {
        let is_same =
            |chunk: &Arc<Chunk>| (&*chunk.source.topic, chunk.source.partition) == (topic, partition);
        if !self.chunks.last().is_some_and(is_same) {
            let source = Source { topic: topic.into(), partition };
            self.chunks.push(Arc::new(Chunk { source, bytes: Vec::new() }));
        }
        let chunk = self.chunks.len() - 1;
        let bytes = &mut Arc::make_mut(&mut self.chunks[chunk]).bytes;
        let start = bytes.len();
        Body::write(bytes, key, value, headers);
        self.entries.push(Entry { offset, time_ms, chunk, body: start..bytes.len() });
    }

    #[inline]
    pub(super) fn share(&mut self, chunk: &Arc<Chunk>, body: Range<usize>, offset: i64, time_ms: i64) {
        if !self.chunks.last().is_some_and(|last| Arc::ptr_eq(last, chunk)) {
            self.chunks.push(chunk.clone());
        }
        self.entries.push(Entry { offset, time_ms, chunk: self.chunks.len() - 1, body });
    }
}
