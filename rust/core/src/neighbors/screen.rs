//! Quick bounds on distances, in single precision, that rule out nearly every pair.
//!
//! Points are centred and scaled into sketches. Between two sketches the kernel gives a level (a
//! squared distance, or a sum of terms) that is wrong by at most the sum of their slacks.

use std::collections::HashMap;

use fearless_simd::f32x16;

use super::metric::Kernel;
use crate::simd::*;

/// The points whose sketches lie side by side.
pub(super) const PANEL: usize = 16;

#[derive(Clone, Copy, Default)]
#[repr(C, align(64))]
pub(super) struct Across(pub [f32; PANEL]);

impl Across {
    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S) -> f32x16<S> {
        f32x16::load_array_ref(simd, &self.0)
    }
}

pub(super) struct Sketch {
    pub values: Vec<f32>,
    /// The point's own part of a level, less its slack.
    pub base: f32,
    pub slack: f32,
}

#[derive(Clone)]
pub(super) struct Screen {
    kernel: Kernel,
    centre: Vec<f64>,
    scale: f64,
    /// For terms, each column's weight and cap between sketches.
    terms: Vec<(f32, f32)>,
    /// Numbers for the categories of mismatch columns, small enough to be exact.
    categories: HashMap<u64, u32>,
}

impl Screen {
    /// Any centre and scale are correct. Those of a sample keep the slack small.
    pub fn fitted(kernel: &Kernel, width: usize, points: &[Vector]) -> Self {
        let sample: Vec<_> = points.iter().step_by(points.len() / 64 + 1).collect();
        let mut centre = vec![0.0; width];
        let mut column = Vec::new();
        for (index, centre) in centre.iter_mut().enumerate().filter(|_| !sample.is_empty()) {
            column.clear();
            column.extend(sample.iter().map(|point| point[index]));
            // The mean of the middle half: near the mean, and not moved by outliers.
            column.sort_unstable_by(f64::total_cmp);
            let middle = &column[column.len() / 4..column.len() - column.len() / 4];
            *centre = middle.iter().sum::<f64>() / middle.len() as f64;
        }
        let (terms, categories) = (Vec::new(), HashMap::new());
        let mut screen = Self { kernel: kernel.clone(), centre, scale: 1.0, terms, categories };
        let sizes = sample.iter().flat_map(|point| {
            point.iter().enumerate().map(|(column, &value)| match screen.category_weight(column) {
                Some(weight) => weight,
                None => screen.measured(column, value).abs(),
            })
        });
        let largest = sizes.fold(0.0, f64::max);
        screen.scale = if largest > 0.0 { largest.recip().min(1e100) } else { 1.0 };
        if let Kernel::Terms { .. } = kernel {
            let term = |column| match screen.category_weight(column) {
                Some(weight) => ((weight * screen.scale).min(1e30) as f32, 1.0),
                None => (1.0, f32::INFINITY),
            };
            screen.terms = (0..width).map(term).collect();
        }
        screen
    }

    fn category_weight(&self, column: usize) -> Option<f64> {
        match &self.kernel {
            Kernel::Terms { weights, caps, .. } if caps[column] == 1.0 => Some(weights[column]),
            _ => None,
        }
    }

    fn measured(&self, column: usize, value: f64) -> f64 {
        let centred = (value - self.centre[column]) * self.scale;
        match &self.kernel {
            Kernel::Terms { weights, .. } => centred * weights[column],
            Kernel::Squares { .. } => centred,
        }
    }

    /// Must see every stored point before it is sketched.
    pub fn note_categories(&mut self, point: &[f64]) {
        for column in 0..self.terms.len() {
            if self.category_weight(column).is_some() {
                let next = self.categories.len() as u32;
                self.categories.entry(point[column].to_bits()).or_insert(next);
            }
        }
    }

    pub fn sketch(&self, point: &[f64]) -> Sketch {
        let (values, size, own): (Vec<f32>, f64, f64) = if self.terms.is_empty() {
            let centred = point.iter().zip(&self.centre).map(|(value, centre)| value - centre);
            let values: Vec<f32> = centred.map(|value| (value * self.scale) as f32).collect();
            let squares = values.iter().map(|&value| f64::from(value).powi(2)).sum();
            (values, squares, squares)
        } else {
            let mut size = 0.0;
            let of_column = |(column, &value): (usize, &f64)| match self.category_weight(column) {
                Some(weight) => {
                    let number = self.categories.get(&value.to_bits()).copied();
                    size += if number < Some(1 << 24) { weight * self.scale } else { f64::MAX };
                    number.map_or(-1.0, |number| number as f32)
                }
                None => {
                    size += self.measured(column, value).abs();
                    self.measured(column, value) as f32
                }
            };
            (point.iter().enumerate().map(of_column).collect(), size, 0.0)
        };
        if size < 1e30 {
            // One rounding for each column and a few more, and a floor for what underflows.
            let slack = size * (point.len() + 16) as f64 * f64::from(f32::EPSILON) + 1e-30;
            Sketch { values, base: (own - slack) as f32, slack: slack as f32 }
        } else {
            Sketch { values: vec![0.0; point.len()], base: f32::NEG_INFINITY, slack: f32::INFINITY }
        }
    }

    /// A level that is not below that of `distance`.
    pub fn level(&self, distance: f64) -> f32 {
        let level = match self.kernel {
            Kernel::Squares { cosine: true } => 2.0 * distance * self.scale * self.scale,
            Kernel::Squares { cosine: false } => (distance * self.scale).powi(2),
            Kernel::Terms { .. } => distance * self.scale,
        };
        (level as f32).next_up()
    }

    /// For `N` queries, given a column at a time, the levels to a panel without the two bases.
    #[inline(always)]
    pub fn tile<S: Simd, const N: usize>(
        &self,
        simd: S,
        queries: &[[f32; N]],
        panel: &[Across],
    ) -> [f32x16<S>; N] {
        let mut sums = [f32x16::splat(simd, 0.0); N];
        if self.terms.is_empty() {
            for (values, across) in queries.iter().zip(panel) {
                let across = across.load(simd);
                for query in 0..N {
                    sums[query] = across.mul_add(values[query], sums[query]);
                }
            }
            for sum in &mut sums {
                *sum *= -2.0;
            }
        } else {
            for ((values, across), &(weight, cap)) in queries.iter().zip(panel).zip(&self.terms) {
                let across = across.load(simd);
                for query in 0..N {
                    sums[query] =
                        (across - values[query]).abs().min(cap).mul_add(weight, sums[query]);
                }
            }
        }
        sums
    }
}
