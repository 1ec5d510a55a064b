//! A ping as the gate writes it: a value of `driver-locations`.

use compact_str::CompactString;
use h3o::CellIndex;
use jiter::{Jiter, JiterError, NumberInt, Peek};

use super::fields::{Field, field_named};
use super::ping::{Ping, Status, write_integer};
use super::{Checked, quick};
use crate::geo::{CELL_RESOLUTION, Point};

/// What puts a driver's pings in order. The greater is the newer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Stamp {
    pub at_ms: i64,
    /// How many earlier pings of this driver had the same time.
    pub sequence: u16,
    pub status: Option<Status>,
}

#[derive(Debug, PartialEq)]
pub struct Located<'a> {
    pub driver_id: CompactString,
    pub stamp: Stamp,
    /// None for a driver who is offline.
    pub place: Option<(Point, CellIndex)>,
    pub heading: Option<f64>,
    /// How far the phone's clock is ahead, or behind if negative. An offset of under a second is given as 0.
    pub clock_offset_ms: i32,
    /// The JSON of the products, and of the seats and attributes if they follow. Most pings repeat it, so it
    /// is decoded only when it changes.
    pub vehicle: &'a [u8],
}

/// The fields of a ping that the gate wrote, before they are checked.
#[derive(Default)]
pub(super) struct Parts<'a> {
    pub driver_id: Option<CompactString>,
    pub latitude: Option<f64>,
    pub longitude: Option<f64>,
    pub status: Option<Option<Status>>,
    pub timestamp: Option<i64>,
    pub heading: Option<f64>,
    pub vehicle: Option<&'a [u8]>,
    pub cell: Option<i64>,
    pub clock_offset: Option<i64>,
    pub sequence: Option<i64>,
}

impl<'a> Located<'a> {
    #[inline]
    pub fn read(value: &'a [u8]) -> Checked<Self> {
        quick::located(value).map_or_else(|| Self::read_fully(value), Ok)
    }

    /// The same as `read`, without the shortcut.
    pub fn read_fully(value: &'a [u8]) -> Checked<Self> {
        let mut parser = Jiter::new(value);
        let parts = Parts::read(&mut parser).map_err(|error| error.description(&parser))?;
        parts.checked().ok_or_else(|| "a field is missing or wrong".into())
    }

    pub fn point(&self) -> Option<Point> {
        self.place.map(|(point, _)| point)
    }
}

impl<'a> Parts<'a> {
    fn read(parser: &mut Jiter<'a>) -> Result<Self, JiterError> {
        let mut parts = Self::default();
        let mut vehicle_at = None;
        let mut key = parser.next_object_bytes()?.map(field_named);
        while let Some(field) = key {
            let peek = parser.peek()?;
            match field.filter(|_| peek != Peek::Null) {
                Some(Field::DriverId) => parts.driver_id = Some(parser.next_str()?.into()),
                Some(Field::Latitude) => parts.latitude = Some(parser.known_float(peek)?),
                Some(Field::Longitude) => parts.longitude = Some(parser.known_float(peek)?),
                Some(Field::Status) => parts.status = Some(Status::named(parser.next_str()?)),
                Some(Field::Timestamp) => parts.timestamp = integer(parser.known_int(peek)?),
                Some(Field::Heading) => parts.heading = Some(parser.known_float(peek)?),
                Some(Field::Cell) => parts.cell = integer(parser.known_int(peek)?),
                Some(Field::ClockOffset) => parts.clock_offset = integer(parser.known_int(peek)?),
                Some(Field::Sequence) => parts.sequence = integer(parser.known_int(peek)?),
                Some(Field::Products) => {
                    let start = *vehicle_at.insert(parser.current_index());
                    skip_names(parser)?;
                    parts.vehicle = Some(parser.slice_to_current(start));
                }
                Some(Field::Seats | Field::Attributes) => {
                    parser.known_skip(peek)?;
                    parts.vehicle = vehicle_at.map(|start| parser.slice_to_current(start));
                }
                _ => parser.known_skip(peek)?,
            }
            key = parser.next_key_bytes()?.map(field_named);
        }
        parser.finish().map(|()| parts)
    }

    #[inline(always)]
    pub fn checked(self) -> Option<Located<'a>> {
        let status = self.status.map_or(Some(None), |named| named.map(Some))?;
        let stamp =
            Stamp { at_ms: self.timestamp?, sequence: self.sequence.unwrap_or(0).try_into().ok()?, status };
        let (mut place, mut vehicle) = (None, b"[]".as_slice());
        if status != Some(Status::Offline) {
            let latitude = self.latitude.filter(|degrees| degrees.abs() <= 90.0)?;
            let longitude = self.longitude.filter(|degrees| degrees.abs() <= 180.0)?;
            let cell = CellIndex::try_from(self.cell? as u64)
                .ok()
                .filter(|cell| cell.resolution() == CELL_RESOLUTION)?;
            (place, vehicle) = (Some((Point { latitude, longitude }, cell)), self.vehicle?);
        }
        let (heading, clock_offset_ms) = (self.heading, self.clock_offset.unwrap_or(0).try_into().ok()?);
        Some(Located { driver_id: self.driver_id?, stamp, place, heading, clock_offset_ms, vehicle })
    }
}

/// Passes over a list of strings.
fn skip_names(parser: &mut Jiter) -> Result<(), JiterError> {
    let mut next = parser.next_array()?;
    while next.is_some() {
        parser.next_str()?;
        next = parser.array_step()?;
    }
    Ok(())
}

pub fn write(json: &mut Vec<u8>, ping: &Ping, cell: Option<CellIndex>, sequence: u16, clock_offset_ms: i32) {
    ping.begin_json(json);
    if let Some(cell) = cell.map(u64::from) {
        json.extend(br#","h3Cell":"#);
        let start = json.len();
        json.extend(itoa::Buffer::new().format(cell).as_bytes());
        let digits = start..json.len();
        json.extend(br#","h3Key":""#);
        json.extend_from_within(digits);
        json.push(b'"');
    }
    write_integer(json, r#","sequence":"#, (sequence > 0).then_some(sequence));
    write_integer(json, r#","clockOffsetMs":"#, (clock_offset_ms != 0).then_some(clock_offset_ms));
    json.push(b'}');
}

fn integer(number: NumberInt) -> Option<i64> {
    if let NumberInt::Int(number) = number { Some(number) } else { None }
}
