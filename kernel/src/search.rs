//! Finds the nearest free drivers.

use std::collections::{BTreeMap, HashMap};

use compact_str::CompactString;
use h3o::CellIndex;

use crate::geo::{AREA_RESOLUTION, Origin, Point, ancestor, arc_to_chord, chord_to_arc};
use crate::index::{CellStore, Driver, FreeAt, Index, Needs};
use crate::insertion::Insertion;
use crate::rings::{Nearest, Outward};

pub enum Wanted<'a> {
    Product(&'a str),
    AnyBut(&'a [String]),
}

impl Wanted<'_> {
    pub(crate) fn is_served_by(&self, driver: &Driver) -> bool {
        match self {
            Self::Product(wanted) => driver.vehicle.products.iter().any(|product| product == wanted),
            Self::AnyBut(others) => {
                driver.vehicle.products.iter().any(|product| !others.iter().any(|other| product == other))
            }
        }
    }
}

pub enum Standing {
    Eligible,
    /// Ranks after all who are eligible.
    Reserved,
    Excluded,
}

/// What the caller knows and the index does not.
pub trait Judge: CellStore {
    fn standing(&self, driver_id: &str) -> Result<Standing, Self::Error>;
}

pub struct Query<'a> {
    pub point: Point,
    pub cell: CellIndex,
    pub wanted: Wanted<'a>,
    pub needs: Needs,
    pub radius_m: f64,
    pub most: usize,
    pub fresh_since_ms: i64,
    /// Whether a driver near the end of a trip will do.
    pub chains: bool,
}

pub struct Found {
    /// The distance to the pickup. For a driver on a trip, it goes by way of the trip's drop-off.
    pub metres: f64,
    pub driver_id: CompactString,
    pub point: Point,
    pub ping_at_ms: i64,
    pub heading: Option<f64>,
    /// None for a driver who is free now.
    pub free_at: Option<FreeAt>,
    pub shared_seats: Option<u32>,
    /// Set for a car that has shared rides.
    pub insertion: Option<Insertion>,
}

impl Found {
    pub(crate) fn new(chord_m: f64, driver: &Driver, free_at: Option<FreeAt>) -> Self {
        Self {
            free_at,
            shared_seats: driver.vehicle.shared_seats,
            insertion: None,
            metres: chord_to_arc(chord_m),
            driver_id: driver.id.clone(),
            point: driver.point,
            ping_at_ms: driver.at_ms,
            heading: Some(f64::from(driver.heading)).filter(|degrees| *degrees >= 0.0),
        }
    }
}

/// The drivers in range that a search could not use. The counts are complete only if the search found fewer
/// drivers than it was asked for.
#[derive(Default, Debug, PartialEq)]
pub struct PassedOver {
    pub busy: usize,
    pub stale: usize,
    pub other_product: usize,
    pub excluded: usize,
}

impl Index {
    pub fn nearest<J: Judge>(
        &mut self,
        query: &Query,
        judge: &J,
    ) -> Result<(Vec<Found>, PassedOver), J::Error> {
        let mut outward = Outward::new(query.point, query.cell);
        let [mut free, mut last_resort] =
            [(); 2].map(|()| Nearest::new(query.most, arc_to_chord(query.radius_m)));
        let (table, grid, mut passed) = (&self.table, &mut self.grid, PassedOver::default());
        let free_at = |driver| query.chains.then(|| self.trip_ends.near(driver)).flatten();
        while let Some(cell) = grid.next_cell(&mut outward, free.limit_m()) {
            let mut limit_m = free.limit_m();
            for (slot, driver) in table.drivers_in(grid.cell_mut(cell), judge)? {
                let mut chord_m = outward.origin.chord_m(driver.point);
                if chord_m > limit_m || driver.hold.is_suspension() {
                    continue;
                }
                if driver.at_ms < query.fresh_since_ms {
                    passed.stale += 1;
                } else if !(query.wanted.is_served_by(driver) && driver.vehicle.meets(&query.needs)) {
                    passed.other_product += 1;
                } else {
                    if driver.is_busy() {
                        chord_m = free_at(driver).map_or(f64::INFINITY, |at| at.way_m(&outward.origin));
                        passed.busy += usize::from(chord_m > limit_m);
                    }
                    if chord_m > limit_m || !free.would_keep(chord_m, &(&driver.id, slot)) {
                        continue;
                    }
                    match judge.standing(&driver.id)? {
                        Standing::Eligible => free.offer(chord_m, (&driver.id, slot)),
                        Standing::Reserved => last_resort.offer(chord_m, (&driver.id, slot)),
                        Standing::Excluded => passed.excluded += 1,
                    }
                    limit_m = free.limit_m();
                }
            }
        }
        let best = free.nearest_first().chain(last_resort.nearest_first()).take(query.most);
        let drivers = best.map(|(chord_m, (_, slot))| (chord_m, &table.drivers[slot as usize]));
        Ok((drivers.map(|(chord_m, driver)| Found::new(chord_m, driver, free_at(driver))).collect(), passed))
    }

    /// One driver's way to a pickup, even if the driver is held. None if the driver is offline or forgotten.
    pub fn way_of(&self, id: &str, dropoff: Option<Point>, pickup: Point) -> Option<Found> {
        let driver = self.driver(id).filter(|driver| driver.is_present(0))?;
        let way = FreeAt::after(driver, dropoff.unwrap_or(driver.point));
        Some(Found::new(way.way_m(&Origin::new(pickup)), driver, dropoff.and(Some(way))))
    }

    /// How many free drivers each area has. A driver who is `bound_for` an area counts in that area.
    pub fn free_by_area(
        &self,
        wanted: &Wanted,
        fresh_since_ms: i64,
        bound_for: &HashMap<String, u64>,
    ) -> BTreeMap<u64, usize> {
        let mut counts = BTreeMap::new();
        for (_, driver) in &self.table.drivers {
            if let Some(cell) =
                driver.cell.filter(|_| driver.is_free(fresh_since_ms) && wanted.is_served_by(driver))
            {
                let here = ancestor(cell, AREA_RESOLUTION).into();
                *counts.entry(bound_for.get(driver.id.as_str()).copied().unwrap_or(here)).or_default() += 1;
            }
        }
        counts
    }
}
