//! What a driver's car can serve, and what a ride needs of it.

use compact_str::CompactString;
use serde_json::Value;

const USUAL_SEATS: u64 = 4;
/// The attribute of a driver whose app follows a plan.
const SHARING: &str = "sharing";

/// Drivers whose cars are alike share one `Vehicle`.
pub struct Vehicle {
    /// As the gate wrote it: see `Located::vehicle`.
    pub json: Box<[u8]>,
    pub products: Vec<CompactString>,
    attributes: Vec<CompactString>,
    seats: u64,
    /// None unless the driver takes several parties at once.
    pub shared_seats: Option<u32>,
}

#[derive(Default)]
pub struct Needs {
    pub attributes: Vec<String>,
    pub seats: u64,
}

impl Vehicle {
    pub fn read(json: &[u8]) -> Self {
        let fields: Value =
            serde_json::from_slice(&[br#"{"products":"#, json, b"}"].concat()).unwrap_or_default();
        let names = |field: &str| {
            fields[field].as_array().into_iter().flatten().filter_map(Value::as_str).map(Into::into).collect()
        };
        let seats = fields["seats"].as_u64().unwrap_or(USUAL_SEATS);
        let attributes: Vec<CompactString> = names("attributes");
        let shared_seats =
            attributes.iter().any(|each| each == SHARING).then(|| seats.try_into().unwrap_or(u32::MAX));
        Self { json: json.into(), products: names("products"), attributes, seats, shared_seats }
    }

    pub fn meets(&self, needs: &Needs) -> bool {
        self.seats >= needs.seats
            && needs.attributes.iter().all(|need| self.attributes.iter().any(|has| has == need))
    }
}
