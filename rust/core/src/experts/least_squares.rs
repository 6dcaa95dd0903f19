//! Online ridge regression with forgetting.

use serde::{Deserialize, Serialize};

/// The triangular factor of the normal equations, updated by Givens rotations. Forming the
/// equations themselves would square their condition, and forecasts are nearly collinear.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct LeastSquares {
    /// Row i holds columns i.. of the factor, then the right-hand side.
    rows: Vec<Vec<f64>>,
}

impl LeastSquares {
    /// The problem `penalty * |w - centre|^2`.
    pub fn new(penalty: f64, centre: &[f64]) -> Self {
        let row = |(index, centre): (usize, &f64), len: usize| {
            let mut row = vec![0.0; len - index + 1];
            (row[0], row[len - index]) = (penalty.sqrt(), penalty.sqrt() * centre);
            row
        };
        Self { rows: centre.iter().enumerate().map(|entry| row(entry, centre.len())).collect() }
    }

    /// Adds `(w . x - y)^2`, where `example` is x and then y. It is overwritten.
    #[inline(always)]
    pub fn absorb(&mut self, example: &mut [f64]) {
        for (index, row) in self.rows.iter_mut().enumerate() {
            let rest = &mut example[index..];
            if rest[0] != 0.0 {
                let length = row[0].hypot(rest[0]);
                let (cos, sin) = (row[0] / length, rest[0] / length);
                for (kept, new) in row.iter_mut().zip(rest) {
                    (*kept, *new) = (cos * *kept + sin * *new, cos * *new - sin * *kept);
                }
            }
        }
    }

    /// Multiplies the whole objective by `factor`.
    #[inline(always)]
    pub fn discount(&mut self, factor: f64) {
        let factor = factor.sqrt();
        self.rows.iter_mut().flatten().for_each(|value| *value *= factor);
    }

    #[inline(always)]
    pub fn solve(&self, solution: &mut [f64]) {
        for (index, row) in self.rows.iter().enumerate().rev() {
            let known: f64 = row[1..].iter().zip(&solution[index + 1..]).map(|(a, b)| a * b).sum();
            solution[index] = (row[row.len() - 1] - known) / row[0];
        }
    }

    pub fn is_valid(&self, len: usize) -> bool {
        self.rows.len() == len
            && self.rows.iter().enumerate().all(|(index, row)| row.len() == len - index + 1)
    }
}
