//! Polynomial weights with one rate per expert (Gaillard, Stoltz and van Erven), as in opera.

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::experts::rule::{Feedback, Round, Rule, Scratch, admit};
use crate::simd::*;

/// Sums that cancel to this share of their last term are rounding.
const CANCELLED: f64 = 1e-10;

/// The regrets so far, which decide the weights.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Potential {
    regrets: Vector,
    squares: Vector,
    largest_square: f64,
}

impl Potential {
    pub fn new(experts: usize) -> Self {
        Self {
            regrets: Vector::zeros(experts),
            squares: Vector::zeros(experts),
            largest_square: 0.0,
        }
    }

    /// Writes the weights, unless no expert of positive `presence` has positive regret.
    #[inline(always)]
    pub fn play<S: Simd>(&self, simd: S, presence: &Vector, weights: &mut Vector) -> bool {
        let floor = self.largest_square.max(f64::MIN_POSITIVE);
        weights.distribute(
            simd,
            #[inline(always)]
            |chunk| {
                let score = self.regrets.get(simd, chunk).max(0.0)
                    / (self.squares.get(simd, chunk) + floor);
                score * presence.get(simd, chunk)
            },
        )
    }

    #[inline(always)]
    pub fn observe<S: Simd>(&mut self, simd: S, regrets: impl Fn(usize) -> Lanes<S>) {
        let mut largest = splat(simd, self.largest_square);
        for chunk in self.regrets.chunks() {
            let regret = regrets(chunk);
            // The sign of the sum decides who gets weight, so rounding must not decide the sign.
            let sum = self.regrets.get(simd, chunk) + regret;
            self.regrets.set(
                chunk,
                sum.abs().simd_gt(regret.abs() * CANCELLED).select(sum, splat(simd, 0.0)),
            );
            self.squares.set(chunk, regret.mul_add(regret, self.squares.get(simd, chunk)));
            largest = largest.max(regret * regret);
        }
        self.largest_square = largest.reduce_max();
    }

    pub fn add_expert(&mut self) {
        self.regrets.push(0.0);
        self.squares.push(0.0);
    }

    pub fn is_valid(&self, experts: usize) -> bool {
        self.regrets.is_finite(experts) && self.squares.is_finite(experts)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct MLpol {
    prior: Vector,
    potential: Potential,
}

impl MLpol {
    pub fn new(prior: &[f64]) -> Self {
        Self { prior: prior.into(), potential: Potential::new(prior.len()) }
    }
}

impl Rule for MLpol {
    #[simd]
    fn weights<S: Simd>(
        &self,
        simd: S,
        round: &Round,
        scratch: &mut Scratch,
        weights: &mut Vector,
    ) -> Result<Option<f64>> {
        let presence = &mut scratch.spare;
        let anyone = presence.distribute(
            simd,
            #[inline(always)]
            |chunk| self.prior.get(simd, chunk) * round.forecasts.awake.get(simd, chunk),
        );
        if !self.potential.play(simd, presence, weights) {
            weights.copy_from_slice(presence);
        }
        Ok(anyone.then_some(0.0))
    }

    #[simd]
    fn learn<S: Simd>(
        &mut self,
        simd: S,
        _: &Round,
        feedback: &Feedback,
        _: &mut Scratch,
    ) -> Result<f64> {
        self.potential.observe(
            simd,
            #[inline(always)]
            |chunk| feedback.regrets(simd, chunk),
        );
        Ok(0.0)
    }

    fn add_expert(&mut self) {
        admit(&mut self.prior);
        self.potential.add_expert();
    }

    fn is_valid(&self, experts: usize) -> bool {
        self.prior.is_finite(experts) && self.potential.is_valid(experts)
    }
}
