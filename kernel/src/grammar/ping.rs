//! A ping as a phone sends it: a value of `driver-events`.

use std::borrow::Cow;

use jiter::JsonValue;

use super::fields::{Field, Fields};
use super::times::time_ms;
use super::values::{float, identifier, names, number, products, refusal, stripped, within};
use super::{Checked, quick};

pub const MAX_VALUE_BYTES: usize = 16 * 1024;
pub(super) const MAX_ATTRIBUTES: usize = 32;
pub(super) const MAX_SEATS: u8 = 100;
const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

/// If two pings are equal in time and sequence, the one with the greater status counts as newer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Status {
    Available,
    OnTrip,
    Offline,
}

impl Status {
    pub fn name(self) -> &'static str {
        match self {
            Self::Available => "AVAILABLE",
            Self::OnTrip => "ON_TRIP",
            Self::Offline => "OFFLINE",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        [Self::Available, Self::OnTrip, Self::Offline]
            .into_iter()
            .find(|each| each.name().eq_ignore_ascii_case(name))
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Coordinate<'a> {
    pub(super) degrees: f64,
    /// What printing the number would give, if the sender spelled it so. Copying is quicker than printing.
    pub(super) canonical: Option<&'a [u8]>,
}

impl Coordinate<'_> {
    pub fn new(degrees: f64) -> Self {
        Self { degrees, canonical: None }
    }
}

impl PartialEq for Coordinate<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.degrees == other.degrees
    }
}

/// Products or attributes, as a JSON list in its canonical spelling. The gate only passes them on.
#[derive(Clone, Debug, PartialEq, Hash)]
pub struct Names<'a>(pub(super) Cow<'a, [u8]>);

impl Names<'_> {
    pub fn new(names: Vec<Cow<str>>) -> Self {
        // Writing strings to memory cannot fail.
        Self(serde_json::to_vec(&names).unwrap_or_default().into())
    }

    pub fn borrowed(&self) -> Names<'_> {
        Names(Cow::Borrowed(&self.0))
    }
}

#[derive(Debug, Default, PartialEq)]
pub struct Ping<'a> {
    pub driver_id: Cow<'a, str>,
    pub latitude: Option<Coordinate<'a>>,
    pub longitude: Option<Coordinate<'a>>,
    pub status: Option<Status>,
    pub timestamp: Option<i64>,
    pub heading: Option<f64>,
    pub products: Option<Names<'a>>,
    pub accuracy_m: Option<f64>,
    pub speed_mps: Option<f64>,
    pub seats: Option<u8>,
    pub attributes: Option<Names<'a>>,
    /// How many of accuracy, speed, seats and attributes could not be read. The position is still used.
    pub ignored_fields: usize,
}

impl<'a> Ping<'a> {
    /// The error names every field that is wrong.
    #[inline]
    pub fn read(value: Option<&'a [u8]>) -> Checked<Self> {
        value.and_then(quick::ping).map_or_else(|| Self::read_fully(value), Ok)
    }

    /// The same as `read`, without the shortcut.
    pub fn read_fully(value: Option<&'a [u8]>) -> Checked<Self> {
        let mut fields = Fields::new();
        fields.read(unframed(value)?)?;
        let mut reader = Reader { fields: &fields, problems: Vec::new(), ignored: 0 };
        if reader.fields.get(Field::DriverId).is_none() {
            reader.problems.push("driverId is missing".into());
        }
        let mut ping = Self {
            driver_id: reader.check(Field::DriverId, identifier).unwrap_or_default(),
            latitude: reader.check(Field::Latitude, |value| within(90.0, value)).map(Coordinate::new),
            longitude: reader.check(Field::Longitude, |value| within(180.0, value)).map(Coordinate::new),
            status: reader.check(Field::Status, status),
            timestamp: reader.check(Field::Timestamp, time_ms).flatten(),
            heading: reader.check(Field::Heading, heading).flatten(),
            products: reader.check(Field::Products, products).map(Names::new),
            accuracy_m: reader.lenient(Field::Accuracy, float).filter(is_measure),
            speed_mps: reader.lenient(Field::Speed, float).filter(is_measure),
            seats: reader.lenient(Field::Seats, seats).filter(|&seats| seats > 0),
            attributes: reader
                .lenient(Field::Attributes, |value| names(MAX_ATTRIBUTES, value).ok())
                .map(Names::new),
            ignored_fields: reader.ignored,
        };
        if ping.status == Some(Status::Offline) && ping.degrees() == (Some(0.0), Some(0.0)) {
            (ping.latitude, ping.longitude) = (None, None);
        }
        if reader.problems.is_empty() { Ok(ping) } else { Err(reader.problems.join("; ")) }
    }

    /// The latitude and the longitude.
    pub fn degrees(&self) -> (Option<f64>, Option<f64>) {
        (self.latitude.map(|north| north.degrees), self.longitude.map(|east| east.degrees))
    }

    /// The ping in its canonical spelling.
    pub fn to_json(&self) -> Vec<u8> {
        let mut json = Vec::new();
        self.begin_json(&mut json);
        write_float(&mut json, r#","accuracyM":"#, self.accuracy_m);
        write_float(&mut json, r#","speedMps":"#, self.speed_mps);
        json.push(b'}');
        json
    }

    /// Writes the fields that `driver-events` and `driver-locations` share, and leaves the object open.
    pub(super) fn begin_json(&self, json: &mut Vec<u8>) {
        write_text(json, r#"{"driverId":"#, &self.driver_id);
        write_coordinate(json, r#","latitude":"#, self.latitude);
        write_coordinate(json, r#","longitude":"#, self.longitude);
        if let Some(status) = self.status {
            write_text(json, r#","status":"#, status.name());
        }
        write_integer(json, r#","timestamp":"#, self.timestamp);
        write_float(json, r#","heading":"#, self.heading);
        write_names(json, r#","products":"#, self.products.as_ref());
        write_integer(json, r#","seats":"#, self.seats);
        write_names(json, r#","attributes":"#, self.attributes.as_ref());
    }
}

struct Reader<'f, 'a> {
    fields: &'f Fields<'a>,
    problems: Vec<String>,
    ignored: usize,
}

impl<'a> Reader<'_, 'a> {
    fn check<T>(&mut self, field: Field, read: impl FnOnce(&JsonValue<'a>) -> Checked<T>) -> Option<T> {
        let is_optional = !matches!(field, Field::DriverId);
        let (name, value) = self.fields.get(field).filter(|(_, value)| !(is_optional && is_empty(value)))?;
        read(value).map_err(|reason| self.problems.push(format!("{name} {reason}"))).ok()
    }

    fn lenient<T>(&mut self, field: Field, read: impl FnOnce(&JsonValue<'a>) -> Option<T>) -> Option<T> {
        let read = read(self.fields.value(field).filter(|value| !is_empty(value))?);
        self.ignored += usize::from(read.is_none());
        read
    }
}

/// The JSON in a record's value: after a byte order mark, or Schema Registry's zero and four bytes of id.
pub fn unframed(value: Option<&[u8]>) -> Checked<&[u8]> {
    match value {
        None => Err("tombstone: no value".into()),
        Some([]) => Err("empty value".into()),
        Some(value) if value.len() > MAX_VALUE_BYTES => {
            Err(format!("value of {} bytes is over the 16 KiB limit", value.len()))
        }
        Some([0, _, _, _, _, json @ ..]) if json.trim_ascii_start().starts_with(b"{") => Ok(json),
        Some(value) => Ok(value.strip_prefix(BYTE_ORDER_MARK).unwrap_or(value)),
    }
}

/// Whether the value is empty text, which Go and Protobuf write for a field that was never set.
fn is_empty(value: &JsonValue) -> bool {
    matches!(value, JsonValue::Str(text) if text.is_empty())
}

fn status(value: &JsonValue) -> Checked<Status> {
    let named = if let JsonValue::Str(text) = value { Status::named(stripped(text)) } else { None };
    named.ok_or_else(|| refusal("one of AVAILABLE, ON_TRIP, OFFLINE", value))
}

/// Phones report -1 or NaN while they have no heading. Such a ping is still valid.
fn heading(value: &JsonValue) -> Checked<Option<f64>> {
    if float(value).is_some_and(f64::is_nan) {
        return Ok(None);
    }
    match number(value)? {
        degrees if degrees > 360.0 => Err(refusal("at most 360 degrees", value)),
        degrees => Ok((degrees >= 0.0).then_some(degrees)),
    }
}

/// Whether an accuracy or a speed is known. A negative value means unknown.
fn is_measure(number: &f64) -> bool {
    (0.0..f64::INFINITY).contains(number)
}

fn seats(value: &JsonValue) -> Option<u8> {
    float(value)
        .filter(|seats| (0.0..=MAX_SEATS.into()).contains(seats) && seats.fract() == 0.0)
        .map(|seats| seats as u8)
}

fn write_names(json: &mut Vec<u8>, before: &str, names: Option<&Names>) {
    if let Some(names) = names {
        json.extend(before.as_bytes());
        json.extend_from_slice(&names.0);
    }
}

fn write_text(json: &mut Vec<u8>, before: &str, text: &str) {
    json.extend(before.as_bytes());
    // Writing a string to memory cannot fail.
    let _ = serde_json::to_writer(json, text);
}

#[inline]
fn write_coordinate(json: &mut Vec<u8>, before: &str, coordinate: Option<Coordinate>) {
    match coordinate {
        Some(Coordinate { canonical: Some(text), .. }) => {
            json.extend(before.as_bytes());
            json.extend(text);
        }
        _ => write_float(json, before, coordinate.map(|coordinate| coordinate.degrees)),
    }
}

#[inline]
fn write_float(json: &mut Vec<u8>, before: &str, number: Option<f64>) {
    if let Some(number) = number {
        json.extend(before.as_bytes());
        json.extend(zmij::Buffer::new().format_finite(number).as_bytes());
    }
}

pub(super) fn write_integer(json: &mut Vec<u8>, before: &str, number: Option<impl itoa::Integer>) {
    if let Some(number) = number {
        json.extend(before.as_bytes());
        json.extend(itoa::Buffer::new().format(number).as_bytes());
    }
}
