//! One record's bytes: its length, an unused byte, the deltas of its time and offset, and its body.

use integer_encoding::VarInt;

/// An empty header takes two bytes in a batch, but a hundred as an object. So later ones are not read.
const MOST_HEADERS: usize = 1000;

pub type Header<'b> = (&'b str, &'b [u8]);

/// The part of a record that does not depend on its batch.
#[derive(Clone, Copy, Default)]
pub struct Body<'b> {
    pub key: Option<&'b [u8]>,
    pub value: Option<&'b [u8]>,
    headers: &'b [u8],
}

impl<'b> Body<'b> {
    #[inline]
    pub fn read(mut bytes: &'b [u8]) -> Option<Self> {
        Some(Self { key: read_field(&mut bytes)?, value: read_field(&mut bytes)?, headers: bytes })
    }

    /// There are none if they are damaged, or if a name is not UTF-8. A null value is given as an empty one.
    pub fn headers(&self) -> Vec<Header<'b>> {
        let mut bytes = self.headers;
        let count = read_length(&mut bytes).unwrap_or(0).min(MOST_HEADERS);
        let read_one = |_| {
            let name = str::from_utf8(read_field(&mut bytes)??).ok()?;
            Some((name, read_field(&mut bytes)?.unwrap_or_default()))
        };
        (0..count).map(read_one).collect::<Option<_>>().unwrap_or_default()
    }

    #[inline]
    pub fn write(out: &mut Vec<u8>, key: Option<&[u8]>, value: Option<&[u8]>, headers: &[Header]) {
        write_field(out, key);
        write_field(out, value);
        write_number(out, headers.len() as i64);
        for (name, value) in headers {
            write_field(out, Some(name.as_bytes()));
            write_field(out, Some(value));
        }
    }
}

pub struct Record<'b> {
    pub time_delta: i64,
    pub offset_delta: i64,
    pub body: &'b [u8],
}

impl<'b> Record<'b> {
    /// Takes one record from the front of the bytes.
    #[inline]
    pub fn read(bytes: &mut &'b [u8]) -> Option<Self> {
        let mut rest = read_field(bytes)??.get(1..)?;
        Some(Self { time_delta: read_number(&mut rest)?, offset_delta: read_number(&mut rest)?, body: rest })
    }

    #[inline]
    pub fn write(&self, out: &mut Vec<u8>) {
        write_number(out, self.length() as i64);
        out.push(0);
        write_number(out, self.time_delta);
        write_number(out, self.offset_delta);
        out.extend_from_slice(self.body);
    }

    /// How many bytes `write` adds.
    pub fn size(&self) -> usize {
        let length = self.length();
        (length as i64).required_space() + length
    }

    fn length(&self) -> usize {
        1 + self.time_delta.required_space() + self.offset_delta.required_space() + self.body.len()
    }
}

/// Nearly all numbers take one byte or two. The crate's loop is never inlined, so it gets only the others.
#[inline(always)]
fn read_number(bytes: &mut &[u8]) -> Option<i64> {
    let unzigzag = |bits: u16| i64::from(bits >> 1) ^ -i64::from(bits & 1);
    let (number, size) = match **bytes {
        [low @ ..0x80, ..] => (unzigzag(low.into()), 1),
        [low, high @ ..0x80, ..] => (unzigzag(u16::from(low & 0x7f) | u16::from(high) << 7), 2),
        _ => i64::decode_var(bytes)?,
    };
    *bytes = bytes.get(size..)?;
    Some(number)
}

fn read_length(bytes: &mut &[u8]) -> Option<usize> {
    read_number(bytes)?.try_into().ok()
}

/// The outer `None` is for damage, and the inner one for a null.
#[inline(always)]
fn read_field<'b>(bytes: &mut &'b [u8]) -> Option<Option<&'b [u8]>> {
    match read_number(bytes)? {
        -1 => Some(None),
        length => bytes.split_off(..usize::try_from(length).ok()?).map(Some),
    }
}

#[inline(always)]
fn write_number(out: &mut Vec<u8>, number: i64) {
    match number {
        0..0x40 => out.push((number << 1) as u8),
        0x40..0x2000 => out.extend_from_slice(&[(number << 1) as u8 | 0x80, (number >> 6) as u8]),
        _ => out.extend(number.encode_var_vec()),
    }
}

#[inline]
fn write_field(out: &mut Vec<u8>, field: Option<&[u8]>) {
    write_number(out, field.map_or(-1, |bytes| bytes.len() as i64));
    out.extend_from_slice(field.unwrap_or_default());
}
