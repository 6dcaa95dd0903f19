//! The kernel between eight objects, one in each lane, and the examples.
//!
//! It is `4 exp(-g) + exp(-16 g)`, plus the product of any coordinates. `g` is the gap over the
//! scale, and a gap is the squared Euclidean distance, or else the distance. The wide term follows
//! trends, and the narrow one follows small classes among few columns.

use super::scale::{Grade, grades, scale_of};
use crate::conformal::panels::Column;
use crate::neighbors::Kernel;
use crate::simd::*;

const WIDE: f64 = 4.0;
/// The examples whose sums are in registers together.
const TILE: usize = 4;

/// An object as its metric sees it, and then its coordinates.
pub(super) struct Point {
    pub object: Vector,
    pub coordinates: Vec<f64>,
}

#[derive(Default)]
pub(super) struct Block {
    objects: Vec<Column>,
    coordinates: Vec<Column>,
    /// Each lane's kernel with itself.
    pub own: Column,
    // These have an entry for each example.
    gaps: Vec<Column>,
    grades: Vec<Column>,
    products: Vec<Column>,
    pub kernel: Vec<Column>,
}

impl Block {
    /// Takes one to eight `points`, and measures them against the examples.
    pub fn measure(&mut self, metric: &Kernel, points: &[Point], examples: &[Point]) {
        self.objects.resize(points[0].object.len(), Column::default());
        self.coordinates.resize(points[0].coordinates.len(), Column::default());
        for (lane, Point { object, coordinates }) in points.iter().enumerate() {
            let fill = |(column, &value): (&mut Column, &f64)| column.0[lane] = value;
            self.objects.iter_mut().zip(object.iter()).for_each(fill);
            self.coordinates.iter_mut().zip(coordinates).for_each(fill);
            self.own.0[lane] = WIDE + 1.0 + coordinates.iter().map(|z| z * z).sum::<f64>();
        }
        dispatch!(simd => measure(simd, self, metric, examples));
    }

    /// Those of one lane's gaps to the examples, in order.
    pub fn grades(&self, lane: usize) -> impl Iterator<Item = Grade> {
        self.grades.iter().map(move |grades| grades.0[lane] as u16 as Grade)
    }

    #[simd]
    pub fn rescale<S: Simd>(&mut self, simd: S, grade: Grade) {
        let rate = -1.0 / scale_of(grade);
        self.kernel.resize(self.gaps.len(), Column::default());
        for ((kernel, gap), product) in self.kernel.iter_mut().zip(&self.gaps).zip(&self.products) {
            // The floor keeps the powers clear of subnormal numbers, which are slow.
            let wide = exp((gap.load(simd) * rate).max(-40.0));
            let mut narrow = wide;
            for _ in 0..4 {
                narrow *= narrow;
            }
            kernel.store(wide.mul_add(WIDE, narrow) + product.load(simd));
        }
    }
}

#[simd]
fn measure<S: Simd>(simd: S, block: &mut Block, metric: &Kernel, examples: &[Point]) {
    for results in [&mut block.gaps, &mut block.grades, &mut block.products] {
        results.resize(examples.len(), Column::default());
    }
    let (lanes, coordinates) = (&block.objects[..], &block.coordinates[..]);
    for (tile, points) in examples.chunks(TILE).enumerate() {
        // A last tile that is not full repeats its last example.
        let point = |place: usize| &points[place.min(points.len() - 1)];
        let (mut objects, mut others) = ([&[][..]; TILE], [&[][..]; TILE]);
        for place in 0..TILE {
            objects[place] = &point(place).object[..lanes.len()];
            others[place] = &point(place).coordinates[..coordinates.len()];
        }
        let (mut gaps, mut products) = ([splat(simd, 0.0); TILE], [splat(simd, 0.0); TILE]);
        if let Kernel::Terms { weights, caps, .. } = metric {
            let (weights, caps) = (&weights[..lanes.len()], &caps[..lanes.len()]);
            for column in 0..lanes.len() {
                for place in 0..TILE {
                    let gap = (lanes[column].load(simd) - objects[place][column]).abs();
                    gaps[place] = gap.min(caps[column]).mul_add(weights[column], gaps[place]);
                }
            }
        } else {
            for column in 0..lanes.len() {
                for place in 0..TILE {
                    let difference = lanes[column].load(simd) - objects[place][column];
                    gaps[place] = difference.mul_add(difference, gaps[place]);
                }
            }
        }
        for column in 0..coordinates.len() {
            for place in 0..TILE {
                let values = coordinates[column].load(simd);
                products[place] = values.mul_add(others[place][column], products[place]);
            }
        }
        for place in 0..TILE {
            if place < points.len() {
                block.gaps[tile * TILE + place].store(gaps[place]);
                block.products[tile * TILE + place].store(products[place]);
            }
        }
    }
    for (graded, gaps) in block.grades.iter_mut().zip(&block.gaps) {
        graded.store(grades(simd, gaps.load(simd)));
    }
}
