//! Reads and writes Kafka's record batches, in message format 2.

mod block;
mod codec;
mod frame;
mod pack;
mod record;
mod unpack;

pub use self::block::{Block, Entry, Source};
pub use self::codec::{Codec, MOST_UNPACKED_BYTES};
pub use self::frame::Producer;
pub use self::pack::{Batch, Packer, Run};
pub use self::record::{Body, Header};
pub use self::unpack::{Budget, Refusal, Taken, Unpacker};

/// Why a batch cannot be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    Header,
    OldFormat(u8),
    Checksum,
    UnknownCodec(u8),
    Compression(Codec),
    TooLarge,
    Records,
}

impl std::fmt::Display for Fault {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Header => write!(out, "its header is damaged"),
            Self::OldFormat(magic) => write!(out, "it has message format {magic}, from before Kafka 0.11"),
            Self::Checksum => write!(out, "its checksum is wrong"),
            Self::UnknownCodec(number) => write!(out, "it has the unknown compression type {number}"),
            Self::Compression(codec) => write!(out, "its {} data is damaged", codec.name()),
            Self::TooLarge => write!(out, "it unpacks to over {} MB", MOST_UNPACKED_BYTES / 1_000_000),
            Self::Records => write!(out, "its records are damaged"),
        }
    }
}
