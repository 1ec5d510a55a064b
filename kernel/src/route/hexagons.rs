//! A cache of H3's answers.
//!
//! H3 projects a point onto the nearest face of an icosahedron, finds its hexagon in that face's grid, and then
//! works out the hexagon's cell. The first two steps can be done with a few products, so they give the cache's
//! key. Every cell comes from H3 itself. Near an edge, where rounding could matter, the cache is not used.

use std::array::from_fn;

use h3o::CellIndex;
use hashbrown::HashMap;

use crate::geo::{CELL_RESOLUTION, EARTH_RADIUS_M, Origin, Point};

/// These take 9 MB, and cover about 47,000 km².
const MAX_CACHED: usize = 450_000;
const FACES: usize = 20;
/// Faces whose centres' cosines to a point differ by less than this are equally near. It is about 1 cm.
const FACE_MARGIN: f64 = 1e-9;
/// As a share of a strip's width. It is about 2 cm, and hundreds of times any error of rounding, here or in H3.
const STRIP_MARGIN: f64 = 1e-4;
/// The number of the strip that begins at a face's centre. No face reaches 26,000 strips from there.
const MIDDLE_STRIP: u32 = 3 << 14;

type Vector = [f64; 3];

/// A face, and a column and a row of its grid.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Hexagon(u64);

pub struct Hexagons {
    centres: [Vector; FACES],
    /// For each face, the directions from a hexagon to three of its neighbours, 120° apart. Their lengths are
    /// such that a projected point's product with one counts strips that are half a hexagon wide.
    axes: [[Vector; 3]; FACES],
    /// The sine and cosine of each whole degree from -180.
    degrees: Vec<(f64, f64)>,
    cells: HashMap<Hexagon, CellIndex>,
}

impl Default for Hexagons {
    fn default() -> Self {
        let degrees = (-180..=180).map(|whole| f64::from(whole).to_radians().sin_cos()).collect();
        let middles: Vec<_> = middle_cells().collect();
        let (centres, axes) = (from_fn(|face| centre_of(middles[face])), from_fn(|face| axes(middles[face])));
        Self { centres, axes, degrees, cells: HashMap::new() }
    }
}

impl Hexagons {
    /// The same as `point.cell()`. The hexagon is the one `around` the point.
    #[inline]
    pub fn cell(&mut self, point: Point, hexagon: Option<Hexagon>) -> Option<CellIndex> {
        let Some(hexagon) = hexagon else { return point.cell() };
        self.cells.get(&hexagon).copied().or_else(|| self.learn(point, hexagon))
    }

    #[cold]
    fn learn(&mut self, point: Point, hexagon: Hexagon) -> Option<CellIndex> {
        if self.cells.len() >= MAX_CACHED {
            self.cells.clear();
        }
        point.cell().inspect(|&cell| _ = self.cells.insert(hexagon, cell))
    }

    /// None near the edge of a face or of a strip.
    ///
    /// The strips along the three axes cut each hexagon into six triangles. From one hexagon to another, the
    /// difference between two axes' strips changes by a multiple of three. Within one, it varies by one either way.
    pub fn around(&self, point: Point) -> Option<Hexagon> {
        let (north_sine, north_cosine) = self.sine_and_cosine(point.latitude)?;
        let (east_sine, east_cosine) = self.sine_and_cosine(point.longitude)?;
        let vector = [north_cosine * east_cosine, north_cosine * east_sine, north_sine];
        let (face, cosine) = self.nearest_face(vector)?;
        let projected = vector.map(|part| part * (1.0 / cosine));
        let strip = |axis: usize| {
            let strips = dot(projected, self.axes[face][axis]) + f64::from(MIDDLE_STRIP);
            let whole = strips as u32;
            (STRIP_MARGIN..1.0 - STRIP_MARGIN).contains(&(strips - f64::from(whole))).then_some(whole)
        };
        let (first, second, third) = (strip(0)?, strip(1)?, strip(2)?);
        let thirds = |one: u32, other: u32| u64::from((MIDDLE_STRIP + 1 + one - other) / 3);
        Some(Hexagon((face as u64) << 32 | thirds(first, second) << 16 | thirds(second, third)))
    }

    /// With the cosine of the angle to its centre. None if another face is as near.
    fn nearest_face(&self, vector: Vector) -> Option<(usize, f64)> {
        let cosines: [f64; FACES] = from_fn(|face| dot(vector, self.centres[face]));
        let greatest = cosines.iter().fold(0.0, |most, &cosine| if cosine > most { cosine } else { most });
        let bit = |face: usize| u32::from(cosines[face] > greatest - FACE_MARGIN) << face;
        let nearest: u32 = (0..FACES).map(bit).sum();
        nearest.is_power_of_two().then(|| (nearest.trailing_zeros() as usize, greatest))
    }

    /// From the nearest whole degree's, and a series for the rest. The error is under 1e-15.
    fn sine_and_cosine(&self, degrees: f64) -> Option<(f64, f64)> {
        let whole = (degrees.abs() <= 180.0).then_some((degrees + 180.5) as u32)?;
        let (sine, cosine) = self.degrees[whole as usize];
        let rest = (degrees - (f64::from(whole) - 180.0)).to_radians();
        let square = rest * rest;
        let rest_sine = rest * (1.0 - square * (1.0 / 6.0 - square * (1.0 / 120.0)));
        let rest_cosine = 1.0 - square * (0.5 - square * (1.0 / 24.0));
        Some((sine * rest_cosine + cosine * rest_sine, cosine * rest_cosine - sine * rest_sine))
    }
}

/// The cell at the centre of each face. The other base cells lie across an edge, or touch a corner's pentagon.
pub fn middle_cells() -> impl Iterator<Item = CellIndex> {
    CellIndex::base_cells()
        .filter(|base| base.icosahedron_faces().len() == 1)
        .filter(|base| !base.grid_disk_safe(1).any(CellIndex::is_pentagon))
        .filter_map(|base| base.center_child(CELL_RESOLUTION))
}

fn axes(middle: CellIndex) -> [Vector; 3] {
    let centre = centre_of(middle);
    let ring: Vec<_> = middle.grid_ring_fast(1).flatten().map(centre_of).collect();
    [ring[0], ring[2], ring[4]].map(|neighbour| {
        let step: Vector = from_fn(|at| neighbour[at] / dot(neighbour, centre) - centre[at]);
        // Rounding leaves a trace of the centre in the step, which the scaling below would magnify.
        let step: Vector = from_fn(|at| step[at] - dot(step, centre) * centre[at]);
        step.map(|part| 2.0 * part / dot(step, step))
    })
}

fn centre_of(cell: CellIndex) -> Vector {
    Origin::new(Point::centre_of(cell)).vector().map(|metres| metres / EARTH_RADIUS_M)
}

fn dot(one: Vector, other: Vector) -> f64 {
    one[0] * other[0] + one[1] * other[1] + one[2] * other[2]
}
