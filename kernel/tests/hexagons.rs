//! The cache of cells must answer as H3 does. It can go wrong only by giving two cells one key, so each test asks
//! one cache about many points that lie close together.

use std::collections::HashSet;

use fastrand::Rng;
use h3o::{CellIndex, LatLng};
use kernel::geo::{CELL_RESOLUTION, Origin, Point};
use kernel::route::hexagons::{Hexagons, middle_cells};

const DEGREES_PER_M: f64 = 1.0 / 111_195.0;

fn point(at: LatLng) -> Point {
    Point { latitude: at.lat(), longitude: at.lng() }
}

/// On the great circle from one point to the other.
fn between(from: Point, to: Point, share: f64) -> Point {
    let [from, to] = [from, to].map(|end| Origin::new(end).vector());
    let [x, y, z] = [0, 1, 2].map(|at| from[at] + share * (to[at] - from[at]));
    Point { latitude: z.atan2(x.hypot(y)).to_degrees(), longitude: y.atan2(x).to_degrees() }
}

fn anywhere(chance: &mut Rng) -> Point {
    Point {
        latitude: (2.0 * chance.f64() - 1.0).asin().to_degrees(),
        longitude: 360.0 * chance.f64() - 180.0,
    }
}

/// From a nanometre to about a metre away, with each order of magnitude as likely.
fn beside(point: Point, chance: &mut Rng) -> Point {
    between(point, anywhere(chance), 10f64.powf(-9.0 * chance.f64()) * DEGREES_PER_M.to_radians())
}

fn check(hexagons: &mut Hexagons, point: Point) {
    assert_eq!(hexagons.cell(point, hexagons.around(point)), point.cell(), "at {point:?}");
}

/// Fills the cache with the cells around a point. Then asks on and beside their corners and edges.
fn check_around(hexagons: &mut Hexagons, middle: Point, chance: &mut Rng) {
    let cell = middle.cell().unwrap();
    for near in cell.grid_disk_safe(2) {
        check(hexagons, between(Point::centre_of(near), anywhere(chance), 1e-6));
    }
    check(hexagons, middle);
    let corners: Vec<_> = cell.boundary().iter().copied().map(point).collect();
    for (&corner, &next) in corners.iter().zip(corners.iter().cycle().skip(1)) {
        for _ in 0..5 {
            let on_edge = between(corner, next, chance.f64());
            let inside = between(on_edge, middle, chance.f64());
            let near = [corner, on_edge, middle].map(|exact| beside(exact, chance));
            [corner, on_edge, inside].into_iter().chain(near).for_each(|each| check(hexagons, each));
        }
    }
}

fn check_all(seed: u64, points: impl IntoIterator<Item = Point>) {
    let (mut hexagons, mut chance) = (Hexagons::default(), Rng::with_seed(seed));
    points.into_iter().for_each(|point| check_around(&mut hexagons, point, &mut chance));
}

fn pentagons() -> Vec<Point> {
    CELL_RESOLUTION.pentagons().map(Point::centre_of).collect()
}

#[test]
fn at_the_edges_of_cells_all_over_the_earth() {
    let mut chance = Rng::with_seed(1);
    check_all(2, (0..1000).map(|_| anywhere(&mut chance)));
}

#[test]
fn along_the_edges_of_faces() {
    let (corners, mut chance, mut points) = (pentagons(), Rng::with_seed(3), Vec::new());
    for (at, &from) in corners.iter().enumerate() {
        for &to in corners[..at].iter().filter(|&&to| Origin::new(from).chord_m(to) < 7e6) {
            points.push(between(from, to, 0.5));
            points.extend((0..19).map(|_| between(from, to, chance.f64())));
        }
    }
    assert_eq!(points.len(), 30 * 20);
    check_all(4, points);
}

#[test]
fn at_the_corners_and_centres_of_faces() {
    let cells: Vec<CellIndex> = CELL_RESOLUTION.pentagons().chain(middle_cells()).collect();
    assert_eq!(cells.len(), 12 + 20);
    check_all(5, cells.iter().flat_map(|cell| cell.grid_disk_safe(2)).map(Point::centre_of));
}

#[test]
fn at_the_poles_and_the_date_line() {
    let latitudes = (-90..=90).map(f64::from).chain([-89.999, 89.999]);
    let meridians = [-180.0, -0.5, 180.0];
    check_all(6, latitudes.flat_map(|latitude| meridians.map(|longitude| Point { latitude, longitude })));
}

#[test]
fn for_numbers_that_are_no_position() {
    let mut hexagons = Hexagons::default();
    let numbers = [0.3, 100.0, 180.4, -180.6, 1e300, f64::INFINITY, f64::NAN];
    for latitude in numbers {
        numbers.into_iter().for_each(|longitude| check(&mut hexagons, Point { latitude, longitude }));
    }
}

#[test]
fn a_city_needs_one_key_for_each_cell_and_few_points_have_none() {
    let (hexagons, mut chance) = (Hexagons::default(), Rng::with_seed(7));
    let mut place = || Point { latitude: 40.7 + 0.03 * chance.f64(), longitude: -74.0 + 0.03 * chance.f64() };
    let keyed: Vec<_> =
        (0..10_000).map(|_| place()).filter_map(|at| hexagons.around(at).zip(at.cell())).collect();
    assert!(keyed.len() > 9_980, "{}", keyed.len());
    let (keys, cells): (HashSet<_>, HashSet<_>) = keyed.into_iter().unzip();
    assert_eq!(keys.len(), cells.len());
}
