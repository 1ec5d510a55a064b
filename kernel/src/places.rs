//! Finds the nearest places in a store that is scanned cell by cell.

use h3o::CellIndex;

use crate::geo::{CELL_RESOLUTION, Point, arc_to_chord, chord_to_arc};
use crate::rings::{Nearest, Outward, Step};

/// A stored value begins with its place as a vector: three little-endian doubles.
const VECTOR_BYTES: usize = 24;

pub trait PlaceStore {
    type Value: AsRef<[u8]> + Ord;
    type Error;

    fn may_hold_places(&self, block: CellIndex) -> Result<bool, Self::Error>;
    fn values_in(&self, cell: CellIndex) -> Result<Vec<Self::Value>, Self::Error>;
}

pub struct Nearby<V> {
    /// With their distances, nearest first.
    pub values: Vec<(f64, V)>,
    pub scanned: usize,
}

pub fn nearest<S: PlaceStore>(
    store: &S,
    (point, cell): (Point, CellIndex),
    radius_m: f64,
    most: usize,
) -> Result<Nearby<S::Value>, S::Error> {
    let (mut outward, mut best) = (Outward::new(point, cell), Nearest::new(most, arc_to_chord(radius_m)));
    let (here, mut scanned) = (outward.origin.vector(), 0);
    while let Some(step) = outward.next(best.limit_m()) {
        match step {
            Step::Block(block) if store.may_hold_places(block)? => {
                for cell in block.children(CELL_RESOLUTION) {
                    outward.add_cell(Point::centre_of(cell), cell, best.limit_m());
                }
            }
            Step::Block(_) => {}
            Step::Cell(cell) => {
                for value in store.values_in(cell)? {
                    scanned += 1;
                    if let Some(chord_m) =
                        chord_m(here, value.as_ref()).filter(|&chord_m| chord_m <= best.limit_m())
                    {
                        best.offer(chord_m, value);
                    }
                }
            }
        }
    }
    Ok(Nearby {
        values: best.nearest_first().map(|(chord_m, value)| (chord_to_arc(chord_m), value)).collect(),
        scanned,
    })
}

fn chord_m(here: [f64; 3], value: &[u8]) -> Option<f64> {
    let (there, _) = value.get(..VECTOR_BYTES)?.as_chunks();
    Some(
        here.iter()
            .zip(there)
            .map(|(here, there)| (here - f64::from_le_bytes(*there)).powi(2))
            .sum::<f64>()
            .sqrt(),
    )
}
