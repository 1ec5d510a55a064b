//! Which cells hold drivers, and a cache of each cell's drivers. The store has the complete lists.

use h3o::CellIndex;
use hashbrown::HashMap;
use smallvec::SmallVec;

use crate::geo::{BLOCK_RESOLUTION, Point, ancestor};
use crate::rings::{Outward, Step};

pub struct Cell {
    pub index: CellIndex,
    pub centre: Point,
    pub population: u32,
    /// The drivers' slots. None until a search has scanned the cell, and kept up to date from then.
    pub members: Option<SmallVec<[u32; 8]>>,
}

struct Block {
    cells: Vec<Cell>,
    /// Each cell's place in `cells`, by its `digits`. A search of the list would read far more memory.
    places: [u8; 64],
}

impl Block {
    const EMPTY: Self = Self { cells: Vec::new(), places: [u8::MAX; 64] };

    fn place_of(&self, index: CellIndex) -> Option<usize> {
        Some(self.places[digits(index)].into()).filter(|&at| at < self.cells.len())
    }

    fn push(&mut self, cell: Cell) -> usize {
        self.places[digits(cell.index)] = self.cells.len() as u8;
        self.cells.push(cell);
        self.cells.len() - 1
    }

    fn drop_empty_cells(&mut self) {
        self.cells.retain(|cell| cell.population > 0);
        self.places = Self::EMPTY.places;
        for (at, cell) in self.cells.iter().enumerate() {
            self.places[digits(cell.index)] = at as u8;
        }
    }
}

/// The two octal digits that tell a cell from the others of its block. H3 keeps six unused digits below them.
fn digits(index: CellIndex) -> usize {
    (u64::from(index) >> (6 * 3)) as usize & 0o77
}

pub struct Grid {
    blocks: HashMap<CellIndex, Block>,
    /// Without a store there is nothing to scan, so every cell lists its members from the start.
    has_store: bool,
}

impl Grid {
    pub fn new(has_store: bool) -> Self {
        Self { blocks: HashMap::new(), has_store }
    }

    /// The next cell that has drivers, and may have some within `limit_m`.
    pub fn next_cell(&self, outward: &mut Outward<CellIndex>, limit_m: f64) -> Option<CellIndex> {
        loop {
            match outward.next(limit_m)? {
                Step::Cell(cell) => return Some(cell),
                Step::Block(block) => {
                    for cell in self.cells_in(block).iter().filter(|cell| cell.population > 0) {
                        outward.add_cell(cell.centre, cell.index, limit_m);
                    }
                }
            }
        }
    }

    fn cells_in(&self, block: CellIndex) -> &[Cell] {
        self.blocks.get(&block).map_or(&[], |block| &block.cells)
    }

    pub fn cell_mut(&mut self, index: CellIndex) -> Option<&mut Cell> {
        let block = self.blocks.get_mut(&ancestor(index, BLOCK_RESOLUTION))?;
        block.place_of(index).map(|at| &mut block.cells[at])
    }

    pub fn enter(&mut self, index: CellIndex, slot: u32) {
        let block = self.blocks.entry(ancestor(index, BLOCK_RESOLUTION)).or_insert(Block::EMPTY);
        let at = block.place_of(index).unwrap_or_else(|| {
            let members = (!self.has_store).then(SmallVec::new);
            block.push(Cell { index, centre: Point::centre_of(index), population: 0, members })
        });
        block.cells[at].population += 1;
        if let Some(members) = &mut block.cells[at].members {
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
        self.blocks.retain(|_, block| {
            block.drop_empty_cells();
            !block.cells.is_empty()
        });
        let cached: usize = self
            .blocks
            .values()
            .flat_map(|block| &block.cells)
            .filter_map(|cell| cell.members.as_ref())
            .map(SmallVec::len)
            .sum();
        if self.has_store && cached > most_cached {
            self.blocks.values_mut().flat_map(|block| &mut block.cells).for_each(|cell| cell.members = None);
        }
    }
}
