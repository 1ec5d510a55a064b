//! Picks a ping's fields out of a JSON object, under any of their names.

use jiter::{Jiter, JiterError, JsonValue, Peek};

use super::Checked;

#[derive(Clone, Copy)]
pub enum Field {
    DriverId,
    Latitude,
    Longitude,
    Status,
    Timestamp,
    Heading,
    Products,
    Accuracy,
    Speed,
    Seats,
    Attributes,
    Cell,
    ClockOffset,
    Sequence,
}

impl Field {
    /// Whether the field is ignored if its value cannot be parsed. Apps may use these names for other things.
    fn is_lenient(self) -> bool {
        matches!(self, Self::Accuracy | Self::Speed | Self::Seats | Self::Attributes)
    }
}

const FIELDS: usize = Field::Sequence as usize + 1;

/// A field's name as the sender spelled it. If a ping has several names for one field, the name with the
/// lowest rank counts.
#[derive(Clone, Copy)]
struct Spelling {
    field: Field,
    name: &'static str,
    rank: u8,
}

macro_rules! spellings {
    ($($field:ident: $($name:literal),+;)+) => {
        #[inline]
        fn spelling(key: &[u8]) -> Option<Spelling> {
            $(
                let mut ranks = 0..;
                $(
                    let rank = ranks.next()?;
                    if key == $name.as_bytes() {
                        return Some(Spelling { field: Field::$field, name: $name, rank });
                    }
                )+
            )+
            None
        }
    };
}

spellings! {
    DriverId: "driverId", "driver_id";
    Latitude: "latitude", "lat", "pickupLat", "pickup_lat", "pickupLatitude", "pickup_latitude";
    Longitude: "longitude", "lon", "lng", "pickupLon", "pickup_lon", "pickupLng", "pickup_lng",
        "pickupLongitude", "pickup_longitude";
    Status: "status";
    Timestamp: "timestamp", "ts", "timestampMs", "timestamp_ms";
    Heading: "heading";
    Products: "products", "product";
    Accuracy: "accuracyM", "accuracy_m", "accuracy";
    Speed: "speedMps", "speed_mps", "speed";
    Seats: "seats";
    Attributes: "attributes";
    Cell: "h3Cell";
    ClockOffset: "clockOffsetMs";
    Sequence: "sequence";
}

#[inline]
pub fn field_named(key: &[u8]) -> Option<Field> {
    spelling(key).map(|spelling| spelling.field)
}

pub struct Fields<'a>([Option<(Spelling, JsonValue<'a>)>; FIELDS]);

impl<'a> Fields<'a> {
    pub const fn new() -> Self {
        Self([const { None }; FIELDS])
    }

    pub fn read(&mut self, json: &'a [u8]) -> Checked<()> {
        let mut parser = Jiter::new(json).with_allow_inf_nan();
        match self.fill(&mut parser) {
            Ok(true) => Ok(()),
            Ok(false) => Err("not a JSON object".into()),
            Err(error) => Err(format!("not JSON: {}", error.description(&parser))),
        }
    }

    /// The field's name as it was spelled, and its value. None if the field is missing or null.
    pub fn get(&self, field: Field) -> Option<(&'static str, &JsonValue<'a>)> {
        let (spelling, value) = self.0[field as usize].as_ref()?;
        (!matches!(value, JsonValue::Null)).then_some((spelling.name, value))
    }

    pub fn value(&self, field: Field) -> Option<&JsonValue<'a>> {
        self.get(field).map(|(_, value)| value)
    }

    /// Reads the fields. Returns whether the document is an object.
    fn fill(&mut self, parser: &mut Jiter<'a>) -> Result<bool, JiterError> {
        if parser.peek()? != Peek::Object {
            skip(parser)?;
            return parser.finish().map(|()| false);
        }
        // Values under a field's alternative names are read last. If a better name is present too, such a
        // value does not count, and is never parsed.
        let mut unread: [Option<(Spelling, usize, &[u8])>; FIELDS] = [None; FIELDS];
        let mut key = parser.next_object_bytes()?.map(spelling);
        while let Some(known) = key {
            match known {
                Some(new) if new.rank == 0 && !new.field.is_lenient() => {
                    self.0[new.field as usize] = Some((new, parser.next_value()?))
                }
                Some(new) if unread[new.field as usize].is_none_or(|(old, ..)| new.rank <= old.rank) => {
                    let start = parser.current_index();
                    skip(parser)?;
                    unread[new.field as usize] = Some((new, start, parser.slice_to_current(start)));
                }
                _ => skip(parser)?,
            }
            key = parser.next_key_bytes()?.map(spelling);
        }
        for (spelling, start, json) in unread.into_iter().flatten() {
            if self.0[spelling.field as usize].is_none() {
                let value = match JsonValue::parse(json, true) {
                    Ok(value) => value,
                    Err(_) if spelling.field.is_lenient() => JsonValue::Bool(false),
                    Err(mut error) => {
                        error.index += start;
                        return Err(error.into());
                    }
                };
                self.0[spelling.field as usize] = Some((spelling, value));
            }
        }
        parser.finish().map(|()| true)
    }
}

/// Passes over a value, however deep. The parser's own method stops at a depth of 200, and at long numbers.
fn skip(parser: &mut Jiter) -> Result<(), JiterError> {
    let mut open = Vec::new();
    loop {
        let peek = parser.peek()?;
        let has_members = match peek {
            Peek::Array => parser.known_array()?.is_some(),
            Peek::Object => parser.next_object_bytes()?.is_some(),
            _ if peek.is_num() => parser.known_float(peek).map(|_| false)?,
            _ => parser.known_skip(peek).map(|()| false)?,
        };
        if has_members {
            open.push(peek);
            continue;
        }
        loop {
            let has_more = match open.last() {
                None => return Ok(()),
                Some(&Peek::Array) => parser.array_step()?.is_some(),
                Some(_) => parser.next_key_bytes()?.is_some(),
            };
            if has_more {
                break;
            }
            open.pop();
        }
    }
}
