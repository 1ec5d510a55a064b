//! Walks outward from a point, through rings of blocks and then their cells, nearest first.
//!
//! Each step has a floor, a distance that nothing in the step can be nearer than. A ring's floor also holds
//! for everything beyond the ring, since the way there crosses the ring. Counting rings would not give such a
//! bound, because cells differ in size by half.

use std::cmp::Ordering;
use std::collections::BinaryHeap;

use h3o::CellIndex;

use crate::geo::{BLOCK_RADIUS_M, BLOCK_RESOLUTION, CELL_RADIUS_M, Origin, Point, ancestor};

/// The farthest that any search reaches, which bounds its work.
pub const MAX_RADIUS_M: f64 = 50_000.0;

pub enum Step<C> {
    /// The caller must add the block's cells that are not empty.
    Block(CellIndex),
    Cell(C),
}

/// A value in a heap, where the greatest distance is on top.
pub struct ByDistance<T>(pub f64, pub T);

impl<T> Ord for ByDistance<T> {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.total_cmp(&other.0)
    }
}

impl<T> PartialOrd for ByDistance<T> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<T> PartialEq for ByDistance<T> {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl<T> Eq for ByDistance<T> {}

pub struct Outward<C> {
    pub origin: Origin,
    home: CellIndex,
    rings: u32,
    /// The floor of the outermost ring so far.
    horizon_m: f64,
    /// The steps to come. They are ordered by negated floor, so that the nearest is on top.
    ahead: BinaryHeap<ByDistance<Step<C>>>,
}

impl<C> Outward<C> {
    /// `cell` is the point's own.
    pub fn new(point: Point, cell: CellIndex) -> Self {
        let home = ancestor(cell, BLOCK_RESOLUTION);
        let mut ahead = BinaryHeap::with_capacity(128);
        ahead.push(ByDistance(f64::INFINITY, Step::Block(home)));
        Self { origin: Origin::new(point), home, rings: 0, horizon_m: 0.0, ahead }
    }

    /// The next step that may hold something within `limit_m`. The limit is a chord, and may shrink from call
    /// to call.
    pub fn next(&mut self, limit_m: f64) -> Option<Step<C>> {
        let limit_m = limit_m.min(MAX_RADIUS_M);
        loop {
            let floor_m = self.ahead.peek().map_or(f64::INFINITY, |step| -step.0);
            if self.horizon_m < floor_m && self.horizon_m <= limit_m {
                self.add_ring();
            } else {
                return self.ahead.pop().filter(|_| floor_m <= limit_m).map(|step| step.1);
            }
        }
    }

    pub fn add_cell(&mut self, centre: Point, cell: C, limit_m: f64) {
        let floor_m = self.origin.chord_m(centre) - CELL_RADIUS_M;
        if floor_m <= limit_m {
            self.ahead.push(ByDistance(-floor_m, Step::Cell(cell)));
        }
    }

    fn add_ring(&mut self) {
        self.rings += 1;
        self.horizon_m = f64::INFINITY;
        for block in self.home.grid_ring::<Vec<_>>(self.rings) {
            let floor_m = self.origin.chord_m(Point::centre_of(block)) - BLOCK_RADIUS_M;
            self.horizon_m = self.horizon_m.min(floor_m);
            self.ahead.push(ByDistance(-floor_m, Step::Block(block)));
        }
    }
}

/// Keeps the nearest `most` of the values that it is offered. At equal distances, the smallest values stay.
pub struct Nearest<T> {
    most: usize,
    radius_m: f64,
    kept: BinaryHeap<(ByDistance<()>, T)>,
}

impl<T: Ord> Nearest<T> {
    pub fn new(most: usize, radius_m: f64) -> Self {
        Self { most, radius_m, kept: BinaryHeap::with_capacity(most.min(64) + 1) }
    }

    /// Beyond this, nothing can be among the nearest.
    pub fn limit_m(&self) -> f64 {
        self.kept
            .peek()
            .filter(|_| self.kept.len() >= self.most)
            .map_or(self.radius_m, |farthest| farthest.0.0)
    }

    pub fn would_keep(&self, metres: f64, value: &T) -> bool {
        self.kept.len() < self.most
            || self.kept.peek().is_some_and(|farthest| (metres, value) < (farthest.0.0, &farthest.1))
    }

    pub fn offer(&mut self, metres: f64, value: T) {
        let offered = (ByDistance(metres, ()), value);
        if self.kept.len() < self.most {
            self.kept.push(offered);
        } else if let Some(mut farthest) = self.kept.peek_mut().filter(|farthest| offered < **farthest) {
            *farthest = offered;
        }
    }

    pub fn nearest_first(self) -> impl Iterator<Item = (f64, T)> {
        self.kept.into_sorted_vec().into_iter().map(|(metres, value)| (metres.0, value))
    }
}
