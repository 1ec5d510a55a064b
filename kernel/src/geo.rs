//! H3 cells, and distances on the sphere that H3 uses.

use h3o::{CellIndex, LatLng, Resolution};

pub const CELL_RESOLUTION: Resolution = Resolution::Nine;
/// An area has one surge.
pub const AREA_RESOLUTION: Resolution = Resolution::Eight;
/// A block is the 49 cells under one of this resolution. A search passes over an empty block in one step.
pub const BLOCK_RESOLUTION: Resolution = Resolution::Seven;

pub const EARTH_RADIUS_M: f64 = 6_371_007.180_918_475;
/// No point of a cell is farther than this from its centre: the largest cells reach 221.2 m.
pub const CELL_RADIUS_M: f64 = 222.0;
/// No point of a block is farther than this from its centre. Cells stick out of their block, so this is a
/// cell's radius plus two steps from centre to centre.
pub const BLOCK_RADIUS_M: f64 = 1624.0;

/// In degrees.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Point {
    pub latitude: f64,
    pub longitude: f64,
}

impl Point {
    pub fn centre_of(cell: CellIndex) -> Self {
        let centre = LatLng::from(cell);
        Self { latitude: centre.lat(), longitude: centre.lng() }
    }

    /// None unless both degrees are finite.
    pub fn cell(self) -> Option<CellIndex> {
        Some(LatLng::new(self.latitude, self.longitude).ok()?.to_cell(CELL_RESOLUTION))
    }
}

pub fn ancestor(cell: CellIndex, resolution: Resolution) -> CellIndex {
    cell.parent(resolution).unwrap_or(cell)
}

/// A point from which many distances are measured. The distances are chords, which sort in the same order as
/// distances on the ground.
#[derive(Clone, Copy)]
pub struct Origin {
    point: Point,
    sine: f64,
    cosine: f64,
}

impl Origin {
    pub fn new(point: Point) -> Self {
        let (sine, cosine) = point.latitude.to_radians().sin_cos();
        Self { point, sine, cosine }
    }

    /// The haversine formula. The cosine of the other point's latitude is derived from the origin's.
    pub fn chord_m(&self, to: Point) -> f64 {
        let half_north = (to.latitude - self.point.latitude).to_radians() / 2.0;
        let north = sine(half_north);
        let east = sine((to.longitude - self.point.longitude).to_radians() / 2.0);
        let to_cosine = self.cosine * (1.0 - 2.0 * north * north) - self.sine * sine(2.0 * half_north);
        2.0 * EARTH_RADIUS_M * (north * north + (self.cosine * to_cosine).max(0.0) * east * east).sqrt()
    }

    /// Metres from the Earth's centre.
    pub fn vector(&self) -> [f64; 3] {
        let (east_sine, east_cosine) = self.point.longitude.to_radians().sin_cos();
        [self.cosine * east_cosine, self.cosine * east_sine, self.sine].map(|part| part * EARTH_RADIUS_M)
    }
}

/// For the small angles within a city, three terms of the series are exact to the last bit or two.
fn sine(radians: f64) -> f64 {
    let square = radians * radians;
    if square < 1e-4 {
        radians * (1.0 - square * (1.0 / 6.0 - square * (1.0 / 120.0)))
    } else {
        radians.sin()
    }
}

pub fn arc_to_chord(metres: f64) -> f64 {
    2.0 * EARTH_RADIUS_M * sine(metres / (2.0 * EARTH_RADIUS_M))
}

pub fn chord_to_arc(metres: f64) -> f64 {
    2.0 * EARTH_RADIUS_M * (metres / (2.0 * EARTH_RADIUS_M)).min(1.0).asin()
}
