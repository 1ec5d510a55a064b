//! A cache of the partitioner's answers. Each distinct route is kept once, and known by its number.

use h3o::CellIndex;
use hashbrown::HashMap;

const MAX_CACHED_PATCHES: usize = 200_000;

/// The home partition, then the halo's.
pub type Route = Vec<u16>;

pub trait Partitioner {
    type Error;

    fn route_of(&self, cell: CellIndex) -> Result<Route, Self::Error>;
    /// The partition for a driver who has never sent a position.
    fn partition_of(&self, driver_id: &str) -> Result<u16, Self::Error>;
}

#[derive(Default)]
pub struct Routes {
    /// Setting these bits maps all cells of a patch to one number. The cells of a patch share a route.
    patch_mask: u64,
    by_patch: HashMap<u64, u32>,
    numbers: HashMap<Route, u32>,
    routes: Vec<Route>,
}

impl Routes {
    pub fn reset(&mut self, patch_mask: u64) {
        self.patch_mask = patch_mask;
        self.by_patch.clear();
    }

    pub fn of_cell<P: Partitioner>(&mut self, cell: CellIndex, partitioner: &P) -> Result<u32, P::Error> {
        let patch = u64::from(cell) | self.patch_mask;
        if let Some(&number) = self.by_patch.get(&patch) {
            return Ok(number);
        }
        if self.by_patch.len() >= MAX_CACHED_PATCHES {
            self.by_patch.clear();
        }
        let number = self.number_of(partitioner.route_of(cell)?);
        self.by_patch.insert(patch, number);
        Ok(number)
    }

    pub fn number_of(&mut self, route: Route) -> u32 {
        *self.numbers.entry(route).or_insert_with_key(|route| {
            self.routes.push(route.clone());
            self.routes.len() as u32 - 1
        })
    }

    pub fn get(&self, number: u32) -> &[u16] {
        &self.routes[number as usize]
    }
}
