//! AdaHedge (de Rooij, van Erven, Grünwald and Koolen) over three forecasts, on linearised losses.
//!
//! It is the Aggregating Algorithm with eta = `BOLDNESS / gap`, where the gap sums how much more
//! the mean lost than the mix loss. All the rows of one minibatch are one round, so its bound holds
//! although they are forecast together.

use serde::{Deserialize, Serialize};

use crate::simd::*;

/// The average, the bank, and the bank with its correction.
pub const CANDIDATES: usize = 3;
pub const BOLDNESS: f64 = 0.25;

type Each = [f64; CANDIDATES];

#[derive(Clone, Serialize, Deserialize)]
pub struct Guard {
    prior: Each,
    weights: Each,
    /// The sum that `weights` were divided by.
    total: f64,
    /// Total losses, less the least of them.
    behind: Each,
    /// This minibatch's losses, less those of the forecasts issued.
    charged: Each,
    gap: f64,
    /// The regret that the charges do not account for.
    uncharged: f64,
}

impl Guard {
    /// `caution` is the prior on the average.
    pub fn new(caution: f64) -> Self {
        Self::resumed(caution, [0.0; CANDIDATES], 0.0)
    }

    pub fn resumed(caution: f64, behind: Each, gap: f64) -> Self {
        let prior = [caution, (1.0 - caution) / 2.0, (1.0 - caution) / 2.0];
        let charged = [0.0; CANDIDATES];
        let mut guard =
            Self { prior, weights: prior, total: 1.0, behind, charged, gap, uncharged: 0.0 };
        if gap > 0.0 {
            guard.settle(std::array::from_fn(|index| {
                prior[index] * (-BOLDNESS * behind[index] / gap).exp()
            }));
        }
        guard
    }

    pub fn weights(&self) -> Each {
        self.weights
    }

    #[inline(always)]
    pub fn charge(&mut self, losses: Each) {
        self.charged.iter_mut().zip(losses).for_each(|(sum, loss)| *sum += loss);
    }

    /// Adds to the bound, if `regret` is positive.
    #[inline(always)]
    pub fn concede(&mut self, regret: f64) {
        self.uncharged = (self.uncharged + regret.max(0.0)).min(f64::MAX);
    }

    /// `prior * exp(-eta * behind)`.
    #[inline(always)]
    fn masses<S: Simd>(&self, simd: S) -> Each {
        let mut behind = [0.0; WIDTH];
        behind[..CANDIDATES].copy_from_slice(&self.behind);
        let tilts = exp((Lanes::load_array(simd, behind) * -BOLDNESS / self.gap).max(-700.0));
        std::array::from_fn(|index| self.prior[index] * tilts[index])
    }

    #[inline(always)]
    fn settle(&mut self, masses: Each) {
        self.total = masses.iter().sum();
        self.weights = masses.map(|mass| mass / self.total);
    }

    /// Late outcomes are old news, so the gap grows by `lag` squared and the rate falls sooner.
    #[inline(always)]
    pub fn close_minibatch<S: Simd>(&mut self, simd: S, lag: f64) {
        let charged = std::mem::take(&mut self.charged);
        // Not 0 where the rows were issued under earlier weights.
        let mean: f64 = charged.iter().zip(self.weights).map(|(loss, weight)| loss * weight).sum();
        self.concede(-mean);
        self.behind.iter_mut().zip(charged).for_each(|(sum, loss)| *sum += loss - mean);
        let mut mix_loss = self.behind.iter().copied().fold(f64::INFINITY, f64::min);
        self.behind.iter_mut().for_each(|sum| *sum -= mix_loss);
        if self.gap > 0.0 {
            let total: f64 = self.masses(simd).iter().sum();
            mix_loss -= (total / self.total).ln() * self.gap / BOLDNESS;
        }
        self.gap += (-mix_loss).max(0.0) * lag * lag;
        if self.gap > 0.0 {
            self.settle(self.masses(simd));
        }
    }

    /// The charged regret against the average is at most the gap plus ln(1 / prior) / eta.
    pub fn regret_bound(&self) -> f64 {
        self.gap * (1.0 - self.prior[0].ln() / BOLDNESS) + self.uncharged
    }
}
