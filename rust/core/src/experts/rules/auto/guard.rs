//! AdaHedge (de Rooij, van Erven, Grünwald and Koolen) over three forecasts, on linearised losses.
//!
//! It is the Aggregating Algorithm with eta = `BOLDNESS / gap`, where the gap sums how much more
//! the mean lost than the mix loss. All the rows of one time are one round, so its bound holds
//! although they are forecast together.

use serde::{Deserialize, Serialize};

pub const CANDIDATES: usize = 3;
const BOLDNESS: f64 = 0.5;

#[derive(Clone, Serialize, Deserialize)]
pub struct Guard {
    prior: [f64; CANDIDATES],
    weights: [f64; CANDIDATES],
    /// Total losses, less the least of them.
    behind: [f64; CANDIDATES],
    /// This time's losses, less the guard's own.
    charged: [f64; CANDIDATES],
    gap: f64,
}

/// Takes the least value from all, and returns it.
fn lower_to_zero(values: &mut [f64; CANDIDATES]) -> f64 {
    let least = values.iter().copied().fold(f64::INFINITY, f64::min);
    values.iter_mut().for_each(|value| *value -= least);
    least
}

impl Guard {
    /// `caution` is the prior on the first candidate.
    pub fn new(caution: f64) -> Self {
        let prior = [caution, (1.0 - caution) / 2.0, (1.0 - caution) / 2.0];
        Self {
            prior,
            weights: prior,
            behind: [0.0; CANDIDATES],
            charged: [0.0; CANDIDATES],
            gap: 0.0,
        }
    }

    pub fn weights(&self) -> [f64; CANDIDATES] {
        self.weights
    }

    pub fn charge(&mut self, losses: [f64; CANDIDATES]) {
        self.charged.iter_mut().zip(losses).for_each(|(sum, loss)| *sum += loss);
    }

    /// `prior * exp(-eta * losses)`.
    fn tilted(&self, losses: [f64; CANDIDATES]) -> [f64; CANDIDATES] {
        std::array::from_fn(|index| {
            self.prior[index] * (-BOLDNESS * losses[index] / self.gap).exp()
        })
    }

    pub fn close_time(&mut self) {
        let charged = std::mem::take(&mut self.charged);
        let before: f64 = self.tilted(self.behind).iter().sum();
        self.behind.iter_mut().zip(charged).for_each(|(sum, loss)| *sum += loss);
        let mut mix_loss = lower_to_zero(&mut self.behind);
        if self.gap > 0.0 {
            mix_loss -=
                (self.tilted(self.behind).iter().sum::<f64>() / before).ln() * self.gap / BOLDNESS;
        }
        self.gap += (-mix_loss).max(0.0);
        if self.gap > 0.0 {
            let masses = self.tilted(self.behind);
            let total: f64 = masses.iter().sum();
            self.weights = masses.map(|mass| mass / total);
        }
    }

    /// The regret against the first candidate is at most the gap plus ln(1 / prior) / eta.
    pub fn regret_bound(&self) -> f64 {
        self.gap * (1.0 - self.prior[0].ln() / BOLDNESS)
    }
}
