//! The drop-offs of the drivers who may be given a next ride.

use compact_str::CompactString;
use hashbrown::HashMap;

use super::table::Driver;
use crate::geo::{Origin, Point};

#[derive(Clone, Copy)]
pub struct TripEnd {
    pub dropoff: Point,
    /// The driver may be given a next ride once this near to the drop-off.
    pub within_m: f64,
}

/// Where a driver will be free, and how far there is to go until then.
#[derive(Clone, Copy)]
pub struct FreeAt {
    pub point: Point,
    pub left_m: f64,
}

impl FreeAt {
    /// The distance to the pickup by way of the drop-off. It is never less than the direct distance, so the
    /// rings and halos that cover the direct distance cover this one too.
    pub fn way_m(self, pickup: &Origin) -> f64 {
        self.left_m + pickup.chord_m(self.point)
    }

    pub fn after(driver: &Driver, dropoff: Point) -> Self {
        Self { point: dropoff, left_m: Origin::new(driver.point).chord_m(dropoff) }
    }
}

#[derive(Default)]
pub struct TripEnds(HashMap<CompactString, TripEnd>);

impl TripEnds {
    pub fn set(&mut self, id: &str, end: Option<TripEnd>) {
        match end {
            Some(end) => self.0.insert(id.into(), end),
            None => self.0.remove(id),
        };
    }

    /// The drop-off, if the driver is near it.
    pub fn near(&self, driver: &Driver) -> Option<FreeAt> {
        let end = driver.hold.takes_next().then(|| self.0.get(&driver.id))??;
        Some(FreeAt::after(driver, end.dropoff)).filter(|free_at| free_at.left_m <= end.within_m)
    }
}
