//! Which of many polygons holds a point, exactly. As in GeoJSON, an edge is straight in degrees.

use hashbrown::HashSet;
use robust::{Coord, orient2d};
use rstar::primitives::{GeomWithData, Line, Rectangle};
use rstar::{AABB, PointDistance, RTree};

use crate::geo::Point;

/// Longitude, then latitude.
pub type Corner = [f64; 2];
/// The closed rings of all parts and holes of one valid shape.
pub type Rings = Vec<Vec<Corner>>;

const EDGES_PER_BAND: usize = 8;
const MAX_BANDS: usize = 256;
/// An edge is listed in every band that it crosses. A shape of tall edges gets fewer bands, to bound its memory.
const MEAN_BANDS_CROSSED: f64 = 8.0;
const MAX_SQUARES: i64 = 50_000;
const METRES_PER_DEGREE: f64 = 111_195.0;

/// A shape, with its edges sorted into bands of latitude, so that testing a point looks at few edges.
struct Shape {
    south: f64,
    bands_per_degree: f64,
    bands: Vec<Vec<[Corner; 2]>>,
}

impl Shape {
    fn new(rings: &Rings, south: f64, north: f64) -> Self {
        let edges: Vec<_> =
            rings.iter().flat_map(|ring| ring.windows(2)).map(|ends| [ends[0], ends[1]]).collect();
        let heights = edges.iter().map(|[a, b]| (a[1] - b[1]).abs()).sum::<f64>() / (north - south);
        let affordable = (MEAN_BANDS_CROSSED * edges.len() as f64 / heights) as usize;
        let count = (edges.len() / EDGES_PER_BAND).min(affordable).clamp(1, MAX_BANDS);
        let mut shape =
            Self { south, bands_per_degree: count as f64 / (north - south), bands: vec![vec![]; count] };
        for [a, b] in edges {
            for band in shape.band(a[1].min(b[1]))..=shape.band(a[1].max(b[1])) {
                shape.bands[band].push([a, b]);
            }
        }
        shape
    }

    fn band(&self, latitude: f64) -> usize {
        (((latitude - self.south) * self.bands_per_degree) as usize).min(self.bands.len() - 1)
    }

    /// Whether the shape holds the point, edges included. Counts the edges that pass to the east of the
    /// point.
    fn holds(&self, [x, y]: Corner) -> bool {
        let mut is_inside = false;
        for &[a, b] in &self.bands[self.band(y)] {
            let [low, high] = if a[1] <= b[1] { [a, b] } else { [b, a] };
            if y < low[1] || y > high[1] || x > a[0].max(b[0]) {
                continue;
            }
            let side =
                orient2d(Coord { x: low[0], y: low[1] }, Coord { x: high[0], y: high[1] }, Coord { x, y });
            if side == 0.0 && x >= a[0].min(b[0]) {
                return true;
            }
            is_inside ^= side > 0.0 && y < high[1];
        }
        is_inside
    }

    /// Whether an edge enters the ellipse around the point that reaches `wide` and `tall` degrees to each
    /// side.
    fn has_edge_within(&self, [x, y]: Corner, [wide, tall]: [f64; 2]) -> bool {
        let scaled = |corner: Corner| [(corner[0] - x) / wide, (corner[1] - y) / tall];
        let mut edges = self.bands[self.band(y - tall)..=self.band(y + tall)].iter().flatten();
        edges.any(|&[a, b]| a != b && Line::new(scaled(a), scaled(b)).distance_2(&[0.0, 0.0]) <= 1.0)
    }
}

/// The grid squares that any shape's bounding box reaches. Most points are in none of them, and one lookup
/// shows that.
struct Squares {
    per_degree: f64,
    reached: HashSet<[i32; 2]>,
}

impl Squares {
    fn new(boxes: &[[Corner; 2]]) -> Self {
        let mut squares = Self { per_degree: 1024.0, reached: HashSet::new() };
        let count =
            |[low, high]: [[i32; 2]; 2]| i64::from(high[0] - low[0] + 1) * i64::from(high[1] - low[1] + 1);
        while squares.per_degree > 0.01
            && boxes.iter().map(|ends| count(ends.map(|end| squares.of(end)))).sum::<i64>() > MAX_SQUARES
        {
            squares.per_degree /= 2.0;
        }
        for ends in boxes {
            let [low, high] = ends.map(|end| squares.of(end));
            squares.reached.extend((low[0]..=high[0]).flat_map(|x| (low[1]..=high[1]).map(move |y| [x, y])));
        }
        squares
    }

    fn of(&self, corner: Corner) -> [i32; 2] {
        corner.map(|degrees| (degrees * self.per_degree) as i32)
    }
}

pub struct Boundaries {
    squares: Squares,
    boxes: RTree<GeomWithData<Rectangle<Corner>, usize>>,
    shapes: Vec<Shape>,
}

impl Boundaries {
    /// None if a shape has no corners, or has a corner that is not a valid position.
    pub fn new(shapes: &[Rings]) -> Option<Self> {
        let (mut boxes, mut banded) = (Vec::new(), Vec::new());
        for rings in shapes {
            let corners = || rings.iter().flatten().copied();
            if !corners().all(|[x, y]| x.abs() <= 180.0 && y.abs() <= 90.0) {
                return None;
            }
            let low = corners().reduce(|a, b| [a[0].min(b[0]), a[1].min(b[1])])?;
            let high = corners().reduce(|a, b| [a[0].max(b[0]), a[1].max(b[1])])?;
            boxes.push([low, high]);
            banded.push(Shape::new(rings, low[1], high[1]));
        }
        let numbered = |(number, &[low, high]): (usize, &[Corner; 2])| {
            GeomWithData::new(Rectangle::from_corners(low, high), number)
        };
        let tree = RTree::bulk_load(boxes.iter().enumerate().map(numbered).collect());
        Some(Self { squares: Squares::new(&boxes), boxes: tree, shapes: banded })
    }

    /// The number of the shape that holds the point. Where shapes share an edge or a sliver, the first
    /// counts.
    pub fn holding(&self, point: Point) -> Option<usize> {
        let corner = [point.longitude, point.latitude];
        self.squares.reached.get(&self.squares.of(corner))?;
        let numbers = self.boxes.locate_all_at_point(corner).map(|found| found.data);
        numbers.filter(|&number| self.shapes[number].holds(corner)).min()
    }

    /// The shapes whose edge passes within so many metres of the point, lowest number first.
    pub fn with_edge_within(&self, point: Point, metres: f64) -> Vec<usize> {
        let [x, y] = [point.longitude, point.latitude];
        let tall = metres.max(1e-6) / METRES_PER_DEGREE;
        let wide = tall / y.to_radians().cos().max(1e-6);
        let reach = AABB::from_corners([x - wide, y - tall], [x + wide, y + tall]);
        let near = self.boxes.locate_in_envelope_intersecting(reach).map(|found| found.data);
        let mut numbers: Vec<_> =
            near.filter(|&number| self.shapes[number].has_edge_within([x, y], [wide, tall])).collect();
        numbers.sort_unstable();
        numbers
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edge_is_near_by_metres_from_inside_and_outside() {
        let square = |x: f64| vec![vec![[x, 60.0], [x + 1.0, 60.0], [x + 1.0, 61.0], [x, 61.0], [x, 60.0]]];
        let boundaries = Boundaries::new(&[square(11.0), square(10.0)]).unwrap();
        let near =
            |latitude, longitude, metres| boundaries.with_edge_within(Point { latitude, longitude }, metres);

        assert_eq!(near(60.5, 10.99, 560.0), [0, 1]);
        assert!(near(60.5, 10.99, 540.0).is_empty());
        assert_eq!(near(59.99, 10.5, 1120.0), [1]);
        assert!(near(59.99, 10.5, 1100.0).is_empty());
    }

    #[test]
    fn a_comb_of_tall_teeth_takes_memory_in_proportion_to_its_corners() {
        let mut ring: Vec<_> = (0..20_000).map(|n| [f64::from(n) / 1e5, f64::from(n % 2)]).collect();
        ring.extend([[1.0, -0.01], [0.0, -0.01], [0.0, 0.0]]);

        let shape = Shape::new(&vec![ring], -0.01, 1.0);

        assert!(shape.bands.iter().map(Vec::len).sum::<usize>() <= 10 * 20_003);
        assert!(shape.holds([1e-5, 0.5]) && !shape.holds([2e-5, 0.5]));
    }
}
