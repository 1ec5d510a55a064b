//! The bounds that let a search stop, checked against H3's own shapes and distances.

use h3o::{CellIndex, LatLng, Resolution};
use kernel::geo::{BLOCK_RADIUS_M, CELL_RADIUS_M, Origin, Point, chord_to_arc};
use kernel::rings::{Outward, Step};

/// The middle of each base cell, which has the pentagons and the largest cells, and the poles and antimeridian.
fn awkward_places() -> impl Iterator<Item = Point> {
    let others = [(90.0, 0.0), (-89.99, -179.0), (-16.8, 180.0), (65.5, -179.999)];
    CellIndex::base_cells()
        .map(Point::centre_of)
        .chain(others.map(|(latitude, longitude)| Point { latitude, longitude }))
}

fn on_sphere(point: Point) -> LatLng {
    LatLng::new(point.latitude, point.longitude).unwrap()
}

#[test]
fn no_corner_is_farther_from_the_centre_of_its_cell_or_block_than_their_radii() {
    for place in awkward_places() {
        for block in on_sphere(place).to_cell(Resolution::Seven).grid_disk::<Vec<_>>(1) {
            for cell in block.children(Resolution::Nine) {
                for &corner in cell.boundary().iter() {
                    assert!(corner.distance_m(cell.into()) <= CELL_RADIUS_M);
                    assert!(corner.distance_m(block.into()) <= BLOCK_RADIUS_M);
                }
            }
        }
    }
}

#[test]
fn a_walk_reaches_each_cell_in_range_once_and_few_others() {
    const RANGE_M: f64 = 3000.0;
    for place in awkward_places() {
        let (here, home) = (on_sphere(place), place.cell().unwrap());
        let (mut outward, mut reached) = (Outward::new(place, home), Vec::new());
        while let Some(step) = outward.next(RANGE_M) {
            match step {
                Step::Block(block) => {
                    block
                        .children(Resolution::Nine)
                        .for_each(|cell| outward.add_cell(Point::centre_of(cell), cell, RANGE_M));
                }
                Step::Cell(cell) => reached.push(cell),
            }
        }
        for cell in home.grid_disk::<Vec<_>>(18) {
            let nearest_m =
                cell.boundary().iter().map(|corner| corner.distance_m(here)).fold(f64::INFINITY, f64::min);
            let times = reached.iter().filter(|&&each| each == cell).count();
            assert!(times == 1 || times == 0 && nearest_m > RANGE_M, "{cell} around {place:?}");
            assert!(times == 0 || nearest_m < RANGE_M + CELL_RADIUS_M);
        }
    }
}

#[test]
fn distances_are_those_of_h3_to_a_tenth_of_a_millimetre() {
    let mut chance = fastrand::Rng::with_seed(1);
    for place in awkward_places() {
        for cell in chance.choose_multiple(place.cell().unwrap().grid_disk::<Vec<_>>(60), 50) {
            let metres = chord_to_arc(Origin::new(place).chord_m(Point::centre_of(cell)));
            assert!(
                (metres - on_sphere(place).distance_m(cell.into())).abs() < 1e-4,
                "{cell} from {place:?}"
            );
        }
    }
}
