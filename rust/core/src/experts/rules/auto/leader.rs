//! Follow the leader: the convex weights that would have been best so far, under square loss.
//!
//! Errors count in the data's own units, over all series. Unlike the members' records, these
//! weights see where two experts' errors offset each other.

use bytemuck::cast_slice_mut;
use serde::{Deserialize, Serialize};

use super::lesson::Lesson;
use super::simplex::least_on_simplex;
use super::view::View;
use crate::cell::grown;
use crate::experts::rule::Round;
use crate::simd::*;
use crate::snapshot::Count;

/// A row costs the square of their number, so with more experts there is no leader.
const MOST_EXPERTS: usize = 32;
/// The weights are fitted again after this many rows for each of them.
const ROWS_EACH: u64 = 4;
const MOST_HELD: usize = 16;
/// What the sums keep at every fit.
const KEEP: f64 = 0.85;
/// The penalty on an expert's squared weight, over the bank's loss.
const PENALTY: f64 = 0.2;

/// The bank is the first forecaster, and an expert that sleeps goes with it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Leader {
    /// Those that have had any trust, in the order in which they came.
    experts: Vec<u32>,
    /// The sums of the products of two forecasters' errors: the lower triangle.
    products: Vec<Vector>,
    /// For each expert up to the last that was fitted. The bank has what they lack of 1.
    weights: Vector,
    /// Since the last fit.
    rows: Count,
    retired: bool,
    /// The rows that are not in `products` yet: a few at a time take fewer loads and stores. There
    /// are none between minibatches.
    #[serde(skip)]
    held: usize,
    #[serde(skip)]
    errors: Vec<Errors>,
}

/// The forecasters' errors in one row, and the same times the row's damping.
#[derive(Clone, Copy, Default)]
struct Errors([[Chunk; MOST_EXPERTS / WIDTH + 1]; 2]);

impl Leader {
    /// Writes the experts' weights in this row, unless it gives 0 for their sum.
    #[inline(always)]
    pub fn lead<S: Simd, C: Storage>(
        &self,
        simd: S,
        round: &Round,
        view: &View<C>,
        weights: &mut Padded<C>,
    ) -> f64 {
        if self.weights.is_empty() {
            return 0.0;
        }
        weights.fit(view.trust.len());
        let mut total = splat(simd, 0.0);
        for chunk in weights.chunks() {
            let heard = view.trust.get(simd, chunk) * round.forecasts.awake.get(simd, chunk);
            let fitted = chunk < self.weights.chunks().end;
            weights.set(
                chunk,
                if fitted { heard * self.weights.get(simd, chunk) } else { splat(simd, 0.0) },
            );
            total += weights.get(simd, chunk);
        }
        total.reduce_sum()
    }

    /// `lesson` has the outcome less the offset.
    #[inline(always)]
    pub fn learn<S: Simd, C: Storage>(
        &mut self,
        simd: S,
        lesson: &Lesson<C>,
        damping: f64,
        space: &mut Padded<C>,
    ) {
        let (&Lesson { round, view, outcome, .. }, bank) = (lesson, lesson.issued[0].bank);
        if self.retired || !self.admit(simd, view) {
            return;
        }
        let Errors([errors, damped]) = grown(&mut self.errors, self.held, Errors::default);
        let (errors, damped): (&mut [f64], &mut [f64]) =
            (cast_slice_mut(errors), cast_slice_mut(damped));
        let (own, mut size) = (bank - outcome, 0.0);
        space.fit(view.trust.len());
        for chunk in space.chunks() {
            let heard = view.trust.get(simd, chunk) * round.forecasts.awake.get(simd, chunk);
            let change = heard * (view.middles().get(simd, chunk) - bank);
            space.set(chunk, heard.simd_gt(0.0).select(change, splat(simd, 0.0)));
        }
        (errors[0], damped[0]) = (own, own * damping);
        for ((error, damped), &expert) in
            errors[1..].iter_mut().zip(&mut damped[1..]).zip(&self.experts)
        {
            *error = own + space.padded()[expert as usize];
            *damped = *error * damping;
            size += error.abs();
        }
        if size > view.noise && size < 1e140 {
            self.held += 1;
            self.rows.advance();
        }
        if self.held == MOST_HELD {
            self.add_held(simd);
        }
    }

    #[simd]
    fn add_held<S: Simd>(&mut self, simd: S) {
        let held = &self.errors[..std::mem::take(&mut self.held)];
        for (row, products) in self.products.iter_mut().enumerate().take(MOST_EXPERTS + 1) {
            for chunk in 0..=row / WIDTH {
                let mut sums = products.get(simd, chunk);
                for Errors([errors, damped]) in held {
                    let factor = damped[row / WIDTH].0[row % WIDTH];
                    sums = load(simd, &errors[chunk].0).mul_add(factor, sums);
                }
                if chunk == row / WIDTH {
                    let within = Mask::from_bitmask(simd, (2 << (row % WIDTH)) - 1);
                    sums = within.select(sums, splat(simd, 0.0));
                }
                products.set(chunk, sums);
            }
        }
    }

    /// Adds the experts that are new, and says whether there was room.
    #[inline(always)]
    fn admit<S: Simd>(&mut self, simd: S, view: &View<impl Storage>) -> bool {
        if self.experts.len() == view.trust.len() {
            return !self.products.is_empty();
        }
        let trust = &view.trust[..];
        let known = self.experts.iter().filter(|&&expert| trust[expert as usize] > 0.0);
        if known.count() == view.counted {
            return !self.products.is_empty();
        }
        self.add_held(simd);
        if self.products.is_empty() {
            self.products.push(Vector::zeros(1));
        }
        for &expert in view.present.iter().filter(|&&expert| trust[expert as usize] > 0.0) {
            if self.experts.contains(&expert) {
                continue;
            }
            if self.experts.len() == MOST_EXPERTS {
                *self = Self { retired: true, ..Self::default() };
                return false;
            }
            let of_bank = self.products.iter().chain(&self.products[..1]).map(|row| row[0]);
            self.products.push(of_bank.collect::<Vec<_>>().into());
            self.experts.push(expert);
        }
        true
    }

    #[inline(always)]
    pub fn close_minibatch<S: Simd>(&mut self, simd: S) {
        if self.held > 0 {
            self.add_held(simd);
        }
        if self.rows.0 >= ROWS_EACH * self.products.len().max(1) as u64 {
            self.fit();
        }
    }

    fn fit(&mut self) {
        let Some(loss) = self.products.first().map(|row| row[0]) else { return };
        let size = self.products.len();
        let mut matrix = vec![0.0; size * size];
        for (row, products) in self.products.iter_mut().enumerate() {
            for (column, product) in products.iter_mut().enumerate() {
                let penalty = if row == column && row > 0 { PENALTY } else { 0.0 };
                matrix[row * size + column] = *product / loss + penalty;
                matrix[column * size + row] = matrix[row * size + column];
                *product *= KEEP;
            }
        }
        let experts = self.experts.iter().map(|&expert| expert as usize);
        let mut start = vec![1.0 - self.weights.iter().sum::<f64>()];
        start.extend(experts.clone().map(|expert| self.weights[..].get(expert).unwrap_or(&0.0)));
        if let Some(best) = least_on_simplex(&matrix, &start) {
            self.weights = Vector::zeros(experts.clone().max().map_or(0, |last| last + 1));
            experts.zip(&best[1..]).for_each(|(expert, &weight)| self.weights[expert] = weight);
        }
        self.rows = Count(0);
    }

    pub fn is_valid(&self, experts: usize) -> bool {
        let size = self.products.len();
        self.experts.len() == size.saturating_sub(1)
            && self.experts.len() <= MOST_EXPERTS
            && self.weights.len() <= experts
            && self.experts.iter().all(|&expert| (expert as usize) < experts)
            && (1..).zip(&self.products).all(|(length, row)| row.len() == length)
    }
}
