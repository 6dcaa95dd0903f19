//! Shadows of wide points on a few principal axes.
//!
//! Two shadows are never farther apart than their points, so any orthonormal axes give a correct
//! screen. Where the data lies near those axes, it rules out most pairs at a fraction of the cost.

use super::screen::{Screen, Sketch};
use crate::simd::tiles::PANEL;
use crate::simd::*;

const AXES: usize = 4 * WIDTH;
/// With fewer columns or points than these, shadows cost more than they save.
const LEAST_COLUMNS: usize = 3 * AXES;
const LEAST_POINTS: usize = 1024;
/// The points from which the axes are found, and the rounds of subspace iteration.
const SAMPLE: usize = 256;
const ROUNDS: usize = 2;

pub(super) struct Projection {
    /// For each column, its part in every axis.
    columns: Vec<[f64; AXES]>,
}

pub(super) struct Shadow {
    place: Vector,
    pub sketch: Sketch,
}

impl Projection {
    pub fn fitted(screen: &Screen, points: &[Vector]) -> Option<Self> {
        let worthwhile = points.len() >= LEAST_POINTS && points[0].len() >= LEAST_COLUMNS;
        (worthwhile && screen.is_euclidean())
            .then(|| dispatch!(simd => Self::principal(simd, screen, points)))
    }

    #[simd]
    fn principal<S: Simd>(simd: S, screen: &Screen, points: &[Vector]) -> Self {
        let mut sample = Vec::new();
        for point in points.iter().step_by(points.len() / SAMPLE) {
            // At one length for all, no outlier takes an axis.
            sample.push(normalised(simd, screen.centred(simd, point)));
        }
        let mut axes: Vec<_> = sample.iter().step_by(SAMPLE / AXES).take(AXES).cloned().collect();
        for _ in 0..ROUNDS {
            let (earlier, mut shares) = (Self::onto(&axes), Vec::new());
            for point in &sample {
                shares.push(earlier.place(simd, point));
            }
            for axis in 0..AXES {
                let mut new = Vector::zeros(points[0].len());
                for (point, shares) in sample.iter().zip(&shares) {
                    add_multiple(simd, &mut new, shares[axis], point);
                }
                axes[axis] = orthonormal(simd, new, &axes[..axis]);
            }
        }
        Self::onto(&axes)
    }

    fn onto(axes: &[Vector]) -> Self {
        let parts = |column| std::array::from_fn(|axis| axes[axis][column]);
        Self { columns: (0..axes[0].len()).map(parts).collect() }
    }

    #[simd]
    fn place<S: Simd>(&self, simd: S, centred: &Vector) -> Vector {
        let mut sums = [splat(simd, 0.0); AXES / WIDTH];
        for (parts, &value) in self.columns.iter().zip(centred.iter()) {
            for (sum, parts) in sums.iter_mut().zip(parts.as_chunks().0) {
                *sum = Lanes::load_array_ref(simd, parts).mul_add(value, *sum);
            }
        }
        let mut place = Vector::zeros(AXES);
        for (chunk, sum) in sums.into_iter().enumerate() {
            place.set(chunk, sum);
        }
        place
    }

    /// A point's own sketch, and its shadow.
    pub fn sketch(&self, screen: &Screen, point: &Vector) -> (Sketch, Shadow) {
        dispatch!(simd => self.sketch_centred(simd, &screen.centred(simd, point)))
    }

    #[simd]
    fn sketch_centred<S: Simd>(&self, simd: S, centred: &Vector) -> (Sketch, Shadow) {
        let place = self.place(simd, centred);
        // Far more than the rounding of the axes and of the sums can add to a level.
        let doubt = 1e-6 * dot(simd, centred, centred);
        let sketch = Sketch::rounded(simd, &place, doubt);
        (Sketch::rounded(simd, centred, 0.0), Shadow { place, sketch })
    }
}

#[inline(always)]
fn add_multiple<S: Simd>(simd: S, sum: &mut Vector, factor: f64, term: &Vector) {
    for chunk in sum.chunks() {
        sum.set(chunk, term.get(simd, chunk).mul_add(factor, sum.get(simd, chunk)));
    }
}

/// Of length 1, or all zero if its length is out of range.
#[inline(always)]
fn normalised<S: Simd>(simd: S, vector: Vector) -> Vector {
    let (squares, mut unit) = (dot(simd, &vector, &vector), Vector::zeros(vector.len()));
    if (1e-200..1e200).contains(&squares) {
        add_multiple(simd, &mut unit, squares.sqrt().recip(), &vector);
    }
    unit
}

/// The direction of `vector` at right angles to `axes`, or zero if too little of it is left.
#[inline(always)]
fn orthonormal<S: Simd>(simd: S, vector: Vector, axes: &[Vector]) -> Vector {
    let mut rest = normalised(simd, vector);
    // The second pass takes out what the first left by rounding.
    for axis in axes.iter().chain(axes) {
        let share = dot(simd, &rest, axis);
        add_multiple(simd, &mut rest, -share, axis);
    }
    if dot(simd, &rest, &rest) > 1e-16 { normalised(simd, rest) } else { Vector::zeros(rest.len()) }
}

/// Orders `rows` so that those of a panel lie near each other, by halving them again and again.
pub(super) fn gather_near_ones(rows: &mut [usize], shadows: &[Shadow]) {
    if rows.len() <= PANEL {
        return;
    }
    let half = rows.len().div_ceil(2 * PANEL) * PANEL;
    dispatch!(simd => split(simd, rows, half, shadows));
    let (low, high) = rows.split_at_mut(half);
    rayon::join(|| gather_near_ones(low, shadows), || gather_near_ones(high, shadows));
}

/// Puts first the `count` rows that are lowest along the direction of most spread.
#[simd]
fn split<S: Simd>(simd: S, rows: &mut [usize], count: usize, shadows: &[Shadow]) {
    let sample = rows.iter().step_by(rows.len().div_ceil(64));
    let (mut sample, mut mean): (Vec<_>, _) =
        (sample.map(|&row| shadows[row].place.clone()).collect(), Vector::zeros(AXES));
    for place in &sample {
        add_multiple(simd, &mut mean, (sample.len() as f64).recip(), place);
    }
    for place in &mut sample {
        add_multiple(simd, place, -1.0, &mean);
    }
    let mut direction = sample[0].clone();
    for _ in 0..3 {
        let mut next = Vector::zeros(AXES);
        for place in &sample {
            add_multiple(simd, &mut next, dot(simd, place, &direction), place);
        }
        direction = normalised(simd, next);
    }
    let mut keyed = Vec::with_capacity(rows.len());
    for &row in &*rows {
        keyed.push((dot(simd, &shadows[row].place, &direction), row));
    }
    keyed.select_nth_unstable_by(count, |a, b| a.0.total_cmp(&b.0));
    rows.iter_mut().zip(keyed).for_each(|(row, keyed)| *row = keyed.1);
}
