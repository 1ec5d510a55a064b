//! Shortcuts for the usual pings: plain JSON, in which every value is valid and needs no tidying.
//!
//! They refuse nothing. At anything else they give None, and the full grammar reads the ping. When they do give a
//! ping, the full grammar would give the same.

use std::borrow::Cow;

use super::fields::{Field, field_named};
use super::located::{Located, Parts};
use super::ping::{Coordinate, MAX_ATTRIBUTES, MAX_SEATS, MAX_VALUE_BYTES, Names, Ping, Status};
use super::plain::{EXACT_DIGITS, Plain};
use super::times::{FIRST_MS, LAST_MS};
use super::values::{MAX_ID_CHARACTERS, MAX_PRODUCTS, is_tidy_name};

/// A phone's ping. The fields may have any of their names and come in any order, but each only once.
#[inline]
pub fn ping(value: &[u8]) -> Option<Ping<'_>> {
    let mut json = Plain { rest: Some(value).filter(|value| value.len() <= MAX_VALUE_BYTES)? };
    let (mut ping, mut seen) = (Ping::default(), 0_u32);
    json.expect("{")?;
    loop {
        json.skip_spaces();
        let field = field_named(json.text()?);
        json.expect(":")?;
        json.skip_spaces();
        let bit = field.map_or(0, |field| 1 << field as u32);
        if seen & bit != 0 {
            return None;
        }
        seen |= bit;
        if !json.take("null") {
            read_field(field, &mut json, &mut ping)?;
        }
        if !json.take(",") {
            break;
        }
    }
    let is_usual = !ping.driver_id.is_empty() && ping.degrees() != (Some(0.0), Some(0.0));
    (is_usual && matches!(json.rest, b"}" | b"}\n")).then_some(ping)
}

/// A ping exactly as `located::write` spells it.
#[inline]
pub fn located(value: &[u8]) -> Option<Located<'_>> {
    let mut json = Plain { rest: value };
    json.expect(r#"{"driverId":"#)?;
    let mut parts = Parts {
        driver_id: Some(str::from_utf8(json.text()?).ok()?.into()),
        latitude: json.after(r#","latitude":"#, Plain::number)?,
        longitude: json.after(r#","longitude":"#, Plain::number)?,
        status: json.after(r#","status":"#, status)?.map(Some),
        timestamp: json.after(r#","timestamp":"#, Plain::natural)?,
        heading: json.after(r#","heading":"#, Plain::number)?,
        vehicle: json.after(r#","products":"#, vehicle)?,
        cell: json.after(r#","h3Cell":"#, Plain::natural)?,
        ..Parts::default()
    };
    json.after(r#","h3Key":"#, Plain::text)?;
    parts.sequence = json.after(r#","sequence":"#, Plain::natural)?;
    parts.clock_offset = json.after(r#","clockOffsetMs":"#, Plain::integer)?;
    if json.rest == b"}" { parts.checked() } else { None }
}

#[inline(always)]
fn vehicle<'a>(json: &mut Plain<'a>) -> Option<&'a [u8]> {
    let start = *json;
    json.texts(|_| true)?;
    json.after(r#","seats":"#, Plain::natural)?;
    json.after(r#","attributes":"#, |json| json.texts(|_| true))?;
    Some(json.since(start))
}

#[inline(always)]
fn read_field<'a>(field: Option<Field>, json: &mut Plain<'a>, ping: &mut Ping<'a>) -> Option<()> {
    match field {
        Some(Field::DriverId) => {
            let id = json.text().filter(|id| id.len() <= MAX_ID_CHARACTERS && !id.starts_with(b" "))?;
            ping.driver_id = str::from_utf8(id).ok()?.into();
        }
        Some(Field::Latitude) => ping.latitude = Some(coordinate(json, 90.0)?),
        Some(Field::Longitude) => ping.longitude = Some(coordinate(json, 180.0)?),
        Some(Field::Status) => ping.status = Some(status(json)?),
        Some(Field::Timestamp) => {
            let stated = json.natural()?;
            let at_ms = if stated < FIRST_MS { stated * 1000 } else { stated };
            ping.timestamp = Some(Some(at_ms).filter(|at_ms| (1..LAST_MS).contains(at_ms))?);
        }
        Some(Field::Heading) => ping.heading = measure(json, 360.0)?,
        Some(Field::Products) => ping.products = Some(names(json, MAX_PRODUCTS)?),
        Some(Field::Accuracy) => ping.accuracy_m = measure(json, f64::MAX)?,
        Some(Field::Speed) => ping.speed_mps = measure(json, f64::MAX)?,
        Some(Field::Seats) => {
            ping.seats = Some(json.natural().filter(|&seats| (1..=MAX_SEATS.into()).contains(&seats))? as u8);
        }
        Some(Field::Attributes) => ping.attributes = Some(names(json, MAX_ATTRIBUTES)?),
        Some(Field::Cell | Field::ClockOffset | Field::Sequence) | None => skip_scalar(json)?,
    }
    Some(())
}

/// A short decimal is printed as it was read, but for its trailing zeros. No shorter one gives the same double.
#[inline(always)]
fn coordinate<'a>(json: &mut Plain<'a>, limit: f64) -> Option<Coordinate<'a>> {
    let start = *json;
    let degrees = json.number().filter(|degrees| degrees.abs() <= limit)?;
    let mut text = json.since(start);
    // A whole number is printed with a point, and a tiny one with an exponent.
    let has_fraction = degrees != f64::from(degrees as i32);
    if !has_fraction || degrees.abs() < 0.001 || text.len() > EXACT_DIGITS + 1 {
        return Some(Coordinate::new(degrees));
    }
    while let [shorter @ .., b'0'] = text {
        text = shorter;
    }
    Some(Coordinate { degrees, canonical: Some(text) })
}

#[inline(always)]
fn status(json: &mut Plain) -> Option<Status> {
    if json.take(r#""AVAILABLE""#) {
        Some(Status::Available)
    } else {
        Status::named(str::from_utf8(json.text()?).ok()?)
    }
}

/// A negative number means unknown.
#[inline(always)]
fn measure(json: &mut Plain, most: f64) -> Option<Option<f64>> {
    json.number().filter(|&number| number <= most).map(|number| (number >= 0.0).then_some(number))
}

#[inline(always)]
fn names<'a>(json: &mut Plain<'a>, most: usize) -> Option<Names<'a>> {
    let start = *json;
    let is_good = |name: &[u8]| (1..=MAX_ID_CHARACTERS).contains(&name.len()) && is_tidy_name(name);
    let count = json.texts(is_good).filter(|&count| count <= most)?;
    let mut list = Cow::Borrowed(json.since(start));
    if count > 1 && list.contains(&b' ') {
        list.to_mut().retain(|&byte| byte != b' ');
    }
    Some(Names(list))
}

#[inline(always)]
fn skip_scalar(json: &mut Plain) -> Option<()> {
    match json.rest.first()? {
        b'"' => json.text().map(drop),
        b't' => json.expect("true"),
        b'f' => json.expect("false"),
        _ => json.number().map(drop),
    }
}
