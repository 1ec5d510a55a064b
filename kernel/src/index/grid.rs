//! Which cells hold drivers, and a cache of each cell's drivers. The store has the complete lists.

use h3o::CellIndex;
use hashbrown::HashMap;
use smallvec::SmallVec;

use crate::geo::{BLOCK_RESOLUTION, Point, ancestor};

pub struct Cell {
    pub index: CellIndex,
    pub centre: Point,
    pub population: u32,
    /// The drivers' slots. None until a search has scanned the cell, and kept up to date from then.
    pub members: Option<SmallVec<[u32; 8]>>,
}

pub struct Grid {
    blocks: HashMap<CellIndex, Vec<Cell>>,
    /// Without a store there is nothing to scan, so every cell lists its members from the start.
    has_store: bool,
}

impl Grid {
    pub fn new(has_store: bool) -> Self {
        Self { blocks: HashMap::new(), has_store }
    }

    pub fn cells_in(&self, block: CellIndex) -> &[Cell] {
        self.blocks.get(&block).map_or(&[], Vec::as_slice)
    }

    pub fn cell_mut(&mut self, index: CellIndex) -> Option<&mut Cell> {
        self.blocks.get_mut(&ancestor(index, BLOCK_RESOLUTION))?.iter_mut().find(|cell| cell.index == index)
    }

    pub fn enter(&mut self, index: CellIndex, slot: u32) {
        let cells = self.blocks.entry(ancestor(index, BLOCK_RESOLUTION)).or_default();
        let at = cells.iter().position(|cell| cell.index == index).unwrap_or_else(|| {
            let members = (!self.has_store).then(SmallVec::new);
            cells.push(Cell { index, centre: Point::centre_of(index), population: 0, members });
            cells.len() - 1
        });
        cells[at].population += 1;
        if let Some(members) = &mut cells[at].members {
            members.push(slot);
        }
    }

    pub fn leave(&mut self, index: CellIndex, slot: u32) {
        let Some(cell) = self.cell_mut(index) else { return };
        cell.population -= 1;
        if let Some(members) = &mut cell.members
            && let Some(at) = members.iter().position(|&member| member == slot)
        {
            members.swap_remove(at);
        }
    }

    /// Drops the empty cells. Also drops the cache, if it lists more than `most_cached` drivers.
    pub fn tidy(&mut self, most_cached: usize) {
        self.blocks.retain(|_, cells| {
            cells.retain(|cell| cell.population > 0);
            !cells.is_empty()
        });
        let cached: usize =
            self.blocks.values().flatten().filter_map(|cell| cell.members.as_ref()).map(SmallVec::len).sum();
        if self.has_store && cached > most_cached {
            self.blocks.values_mut().flatten().for_each(|cell| cell.members = None);
        }
    }
}
