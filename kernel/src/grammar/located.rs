//! A ping as the gate writes it: a value of `driver-locations`.

use std::borrow::Cow;

use h3o::CellIndex;
use jiter::JsonValue;

use super::Checked;
use super::fields::{Field, Fields};
use super::ping::{Ping, Status, write_integer};
use super::values::within;
use crate::geo::{CELL_RESOLUTION, Point};

/// What puts a driver's pings in order. The greater is the newer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Stamp {
    pub at_ms: i64,
    /// How many of the driver's pings with this time the gate saw before.
    pub sequence: u16,
    pub status: Option<Status>,
}

pub struct Located<'a> {
    pub driver_id: Cow<'a, str>,
    pub stamp: Stamp,
    /// None for a driver who is offline.
    pub place: Option<(Point, CellIndex)>,
    pub heading: Option<f64>,
    pub products: Vec<Cow<'a, str>>,
}

impl<'a> Located<'a> {
    pub fn read(value: &'a [u8]) -> Checked<Self> {
        Self::from_fields(&Fields::read(value)?).ok_or_else(|| "a field is missing or wrong".into())
    }

    fn from_fields(fields: &Fields<'a>) -> Option<Self> {
        let status = optional(fields.value(Field::Status), |value| Status::named(&text(value)?))?;
        let sequence = optional(fields.value(Field::Sequence), integer)?.unwrap_or(0);
        let mut ping = Self {
            driver_id: text(fields.value(Field::DriverId)?)?,
            stamp: Stamp { at_ms: integer(fields.value(Field::Timestamp)?)?, sequence, status },
            place: None,
            heading: optional(fields.value(Field::Heading), |value| within(360.0, value).ok())?,
            products: Vec::new(),
        };
        if status != Some(Status::Offline) {
            let latitude = within(90.0, fields.value(Field::Latitude)?).ok()?;
            let longitude = within(180.0, fields.value(Field::Longitude)?).ok()?;
            let cell = CellIndex::try_from(integer::<u64>(fields.value(Field::Cell)?)?).ok()?;
            let JsonValue::Array(products) = fields.value(Field::Products)? else { return None };
            ping.place = Some(
                (cell.resolution() == CELL_RESOLUTION).then_some((Point { latitude, longitude }, cell))?,
            );
            ping.products = products.iter().map(text).collect::<Option<_>>()?;
        }
        Some(ping)
    }
}

pub fn write(json: &mut Vec<u8>, ping: &Ping, cell: Option<CellIndex>, sequence: u16) {
    ping.begin_json(json);
    if let Some(cell) = cell.map(u64::from) {
        write_integer(json, r#","h3Cell":"#, Some(cell));
        write_integer(json, r#","h3Key":""#, Some(cell));
        json.push(b'"');
    }
    write_integer(json, r#","sequence":"#, (sequence > 0).then_some(sequence));
    json.push(b'}');
}

/// None if the value is there and wrong.
fn optional<'v, 'a, T>(
    value: Option<&'v JsonValue<'a>>,
    read: impl FnOnce(&'v JsonValue<'a>) -> Option<T>,
) -> Option<Option<T>> {
    value.map_or(Some(None), |value| read(value).map(Some))
}

fn text<'a>(value: &JsonValue<'a>) -> Option<Cow<'a, str>> {
    if let JsonValue::Str(text) = value { Some(text.clone()) } else { None }
}

fn integer<T: TryFrom<i64>>(value: &JsonValue) -> Option<T> {
    if let JsonValue::Int(number) = value { T::try_from(*number).ok() } else { None }
}
