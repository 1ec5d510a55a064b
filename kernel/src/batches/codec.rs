//! Kafka's compression types.

use std::io::{self, Read, Write};

use lz4_flex::frame::{BlockSize, FrameDecoder, FrameEncoder, FrameInfo};

use super::Fault;

/// The default of librdkafka's `receive.message.max.bytes`, which is its limit on unpacking zstd.
pub const MOST_UNPACKED_BYTES: usize = 100_000_000;

/// Java's client cuts snappy data into blocks. This mark and two version numbers come before the first.
const XERIAL_MARK: &[u8] = b"\x82SNAPPY\0";
const XERIAL_VERSIONS_BYTES: usize = 8;
/// Snappy's densest element makes 64 bytes of 3.
const MOST_SNAPPY_RATIO: usize = 22;

/// The values are those in a batch's attributes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Codec {
    None = 0,
    Gzip = 1,
    Snappy = 2,
    Lz4 = 3,
    Zstd = 4,
}

impl Codec {
    pub const ALL: [Self; 5] = [Self::None, Self::Gzip, Self::Snappy, Self::Lz4, Self::Zstd];

    pub fn name(self) -> &'static str {
        ["none", "gzip", "snappy", "lz4", "zstd"][self as usize]
    }

    pub(super) fn numbered(number: u8) -> Result<Self, Fault> {
        Self::ALL.get(usize::from(number)).copied().ok_or(Fault::UnknownCodec(number))
    }

    /// Appends to `out`, in the form that librdkafka writes.
    pub(super) fn compress(self, plain: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
        match self {
            Self::None => out.extend_from_slice(plain),
            Self::Gzip => {
                let mut encoder = flate2::write::GzEncoder::new(out, flate2::Compression::default());
                encoder.write_all(plain)?;
                encoder.finish()?;
            }
            Self::Snappy => out.extend(snap::raw::Encoder::new().compress_vec(plain)?),
            Self::Lz4 => {
                // The blocks are independent by default. Java's client reads no others.
                let frame = FrameInfo::new().block_size(BlockSize::Max64KB);
                let mut encoder = FrameEncoder::with_frame_info(frame, out);
                encoder.write_all(plain)?;
                encoder.finish()?;
            }
            Self::Zstd => out.extend(zstd::bulk::compress(plain, zstd::DEFAULT_COMPRESSION_LEVEL)?),
        }
        Ok(())
    }

    pub(super) fn decompress(self, packed: &[u8]) -> Result<Vec<u8>, Fault> {
        match self {
            Self::None if packed.len() > MOST_UNPACKED_BYTES => Err(Fault::TooLarge),
            Self::None => Ok(packed.to_vec()),
            Self::Gzip => self.drain(flate2::bufread::MultiGzDecoder::new(packed), packed.len()),
            Self::Snappy => decompress_snappy(packed),
            Self::Lz4 => self.drain(FrameDecoder::new(packed), packed.len()),
            Self::Zstd => {
                let decoder = zstd::Decoder::with_buffer(packed).map_err(|_| Fault::Compression(self))?;
                self.drain(decoder, packed.len())
            }
        }
    }

    fn drain(self, decoder: impl Read, packed_bytes: usize) -> Result<Vec<u8>, Fault> {
        let mut plain = Vec::with_capacity(packed_bytes.saturating_mul(4).min(MOST_UNPACKED_BYTES));
        match decoder.take(MOST_UNPACKED_BYTES as u64 + 1).read_to_end(&mut plain) {
            Ok(size) if size > MOST_UNPACKED_BYTES => Err(Fault::TooLarge),
            Ok(_) => Ok(plain),
            Err(_) => Err(Fault::Compression(self)),
        }
    }
}

fn decompress_snappy(packed: &[u8]) -> Result<Vec<u8>, Fault> {
    const DAMAGED: Fault = Fault::Compression(Codec::Snappy);
    let mut plain = Vec::new();
    let mut add_block = |block: &[u8]| {
        let (start, size) = (plain.len(), snap::raw::decompress_len(block).map_err(|_| DAMAGED)?);
        if size / MOST_SNAPPY_RATIO > block.len() {
            return Err(DAMAGED);
        }
        if size > MOST_UNPACKED_BYTES - start {
            return Err(Fault::TooLarge);
        }
        plain.resize(start + size, 0);
        snap::raw::Decoder::new().decompress(block, &mut plain[start..]).map_err(|_| DAMAGED)
    };
    if let Some(framed) = packed.strip_prefix(XERIAL_MARK) {
        let mut blocks = framed.get(XERIAL_VERSIONS_BYTES..).ok_or(DAMAGED)?;
        while !blocks.is_empty() {
            let (size, rest) = blocks.split_first_chunk().ok_or(DAMAGED)?;
            let (block, rest) = rest.split_at_checked(u32::from_be_bytes(*size) as usize).ok_or(DAMAGED)?;
            add_block(block)?;
            blocks = rest;
        }
    } else {
        add_block(packed)?;
    }
    Ok(plain)
}
