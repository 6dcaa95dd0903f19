//! Quick bounds on distances, in low precision, that rule out nearly every pair.
//!
//! Points are centred and scaled into sketches. Between two sketches the kernel gives a level (a
//! squared distance, or a sum of terms) that is wrong by at most the sum of their slacks.

use std::collections::HashMap;

use fearless_simd::{f32x16, i32x16};

use super::metric::Kernel;
use crate::simd::tiles::{self, Words};
use crate::simd::*;

/// The length of a sketch in whole numbers: they fit 16 bits, and their dot products 32.
const LENGTH: f64 = 32_000.0;

pub(super) struct Sketch {
    pub words: Vec<i32>,
    /// What 1 stands for in whole-number words.
    pub unit: f32,
    /// The point's own part of a level, less its slack.
    pub base: f32,
    pub slack: f32,
}

impl Sketch {
    /// A centred point in whole numbers. `doubt` is slack for errors that the point already has.
    #[simd]
    pub fn rounded<S: Simd>(simd: S, centred: &Vector, doubt: f64) -> Self {
        /// Adding this leaves a small whole number in the low bits of a double.
        const ROUNDER: f64 = (3u64 << 51) as f64;
        let squares = dot(simd, centred, centred);
        let unit = squares.sqrt().max(1e-15) / LENGTH;
        let whole = |value: f64| (value * unit.recip() + ROUNDER).to_bits() as i16;
        let mut words = vec![0; centred.len().div_ceil(2)];
        for (word, &[low, high]) in words.iter_mut().zip(centred.padded().as_chunks().0) {
            *word = tiles::pair(whole(low), whole(high));
        }
        // Rounding moves a point by at most this share of its length, and so a level by at most
        // twice that share of the two squared lengths. The rest is for single precision.
        let moved = (centred.len() as f64).sqrt() / 2.0 / LENGTH;
        let slack = squares.max(1e-30) * (2.0 * moved + moved * moved + 1e-6) + doubt;
        Self { words, unit: unit as f32, base: (squares - slack) as f32, slack: slack as f32 }
            .or_unbounded()
    }

    /// A point too large for single precision gets a sketch that rules nothing out.
    fn or_unbounded(mut self) -> Self {
        if self.slack < 1e25 {
            return self;
        }
        self.words.fill(0);
        Self { unit: 0.0, base: f32::NEG_INFINITY, slack: f32::INFINITY, ..self }
    }
}

#[derive(Clone)]
pub(super) struct Screen {
    kernel: Kernel,
    centre: Vector,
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
        let mut centre = Vector::zeros(width);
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
                Some(weight) => ((weight * screen.scale).min(1e32) as f32, 1.0),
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

    pub fn sketch(&self, point: &Vector) -> Sketch {
        if !self.terms.is_empty() {
            return self.in_singles(point).or_unbounded();
        }
        dispatch!(simd => Sketch::rounded(simd, &self.centred(simd, point), 0.0))
    }

    /// Whether levels are squared distances between [`Self::centred`] points.
    pub fn is_euclidean(&self) -> bool {
        self.terms.is_empty()
    }

    #[simd]
    pub fn centred<S: Simd>(&self, simd: S, point: &Vector) -> Vector {
        let mut centred = Vector::zeros(point.len());
        centred.assign(
            #[inline(always)]
            |chunk| (point.get(simd, chunk) - self.centre.get(simd, chunk)) * self.scale,
        );
        centred
    }

    fn in_singles(&self, point: &[f64]) -> Sketch {
        let mut size = 0.0;
        let of_column = |(column, &value): (usize, &f64)| match self.category_weight(column) {
            Some(weight) => {
                let number = self.categories.get(&value.to_bits()).copied();
                size += if number < Some(1 << 24) { weight * self.scale } else { f64::INFINITY };
                number.map_or(-1.0, |number| number as f32)
            }
            None => {
                size += self.measured(column, value).abs();
                self.measured(column, value) as f32
            }
        };
        let words =
            point.iter().enumerate().map(of_column).map(|value| value.to_bits() as i32).collect();
        // One rounding for each column and a few more, and a floor for what underflows.
        let slack = (size * (point.len() + 16) as f64 * f64::from(f32::EPSILON) + 1e-30) as f32;
        Sketch { words, unit: 1.0, base: -slack, slack }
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

    /// The inverse of [`Self::level`], up to rounding that the slack covers.
    pub fn distance(&self, level: f32) -> f64 {
        let level = f64::from(level.max(0.0)) / self.scale;
        match self.kernel {
            Kernel::Squares { cosine: true } => level / self.scale / 2.0,
            Kernel::Squares { cosine: false } => (level / self.scale).sqrt(),
            Kernel::Terms { .. } => level,
        }
    }

    /// For the words of `N` queries, the levels to a panel: without the two bases, and
    /// still to be multiplied by the two units.
    #[inline(always)]
    pub fn tile<S: Simd, const N: usize>(
        &self,
        simd: S,
        queries: [&[i32]; N],
        panel: &[Words],
    ) -> [f32x16<S>; N] {
        if !self.terms.is_empty() {
            return tiles::capped_differences(simd, queries, panel, &self.terms);
        }
        let mut levels = [f32x16::splat(simd, 0.0); N];
        for (level, products) in levels.iter_mut().zip(tiles::pair_products(simd, queries, panel)) {
            *level = i32x16::load_array(simd, products).to_float::<f32x16<S>>() * -2.0;
        }
        levels
    }
}
