//! Counts the free drivers who could serve a pickup, for its surge.

use h3o::CellIndex;

use crate::boundaries::Boundaries;
use crate::geo::{Origin, Point, arc_to_chord};
use crate::index::{CellStore, Driver, Index};
use crate::rings::Outward;
use crate::search::Wanted;

#[derive(Clone, Copy)]
pub struct Disc {
    pub centre: Point,
    /// The cell that holds the centre.
    pub cell: CellIndex,
    pub radius_m: f64,
}

/// Where a zone's drivers queue.
pub struct HoldingArea {
    pub shape: Boundaries,
    pub bounds: Disc,
}

pub struct Catchment<'a> {
    pub around_pickup: Disc,
    pub holding_area: Option<&'a HoldingArea>,
}

impl Index {
    /// Stops counting once it has `enough`.
    pub fn supply<S: CellStore>(
        &mut self,
        catchment: &Catchment,
        wanted: &Wanted,
        fresh_since_ms: i64,
        enough: usize,
        store: &S,
    ) -> Result<usize, S::Error> {
        let is_usable = |driver: &Driver| driver.is_free(fresh_since_ms) && wanted.is_served_by(driver);
        let disc = catchment.around_pickup;
        let (pickup, limit_m) = (Origin::new(disc.centre), arc_to_chord(disc.radius_m));
        let is_near = |driver: &Driver| pickup.chord_m(driver.point) <= limit_m;
        let near = self.count_around(disc, enough, store, |driver| is_usable(driver) && is_near(driver))?;
        let Some(area) = catchment.holding_area else { return Ok(near) };
        let is_queued = |driver: &Driver| area.shape.holding(driver.point).is_some();
        let counts = |driver: &Driver| is_usable(driver) && !is_near(driver) && is_queued(driver);
        Ok(near + self.count_around(area.bounds, enough - near, store, counts)?)
    }

    /// Looks at the drivers of each cell that the disc may touch.
    fn count_around<S: CellStore>(
        &mut self,
        disc: Disc,
        enough: usize,
        store: &S,
        counts: impl Fn(&Driver) -> bool,
    ) -> Result<usize, S::Error> {
        let (mut outward, limit_m) = (Outward::new(disc.centre, disc.cell), arc_to_chord(disc.radius_m));
        let mut total = 0;
        while total < enough
            && let Some(cell) = self.grid.next_cell(&mut outward, limit_m)
        {
            let drivers = self.table.drivers_in(self.grid.cell_mut(cell), store)?;
            total += drivers.filter(|(_, driver)| counts(driver)).take(enough - total).count();
        }
        Ok(total)
    }
}
