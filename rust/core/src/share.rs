//! How much of a proposed change to take: none, until it has helped by more than chance.

use serde::{Deserialize, Serialize};

/// Larger slopes would overflow when squared.
const STEEPEST: f64 = 1e140;

#[derive(Clone, Copy)]
pub(crate) struct Evidence {
    /// What it keeps at every minibatch.
    pub keep: f64,
    /// The standard errors of it that do not count: `margin`, and `early` over the number of
    /// minibatches.
    pub margin: f64,
    pub early: f64,
}

/// The share in [0, 1] that would have been best so far, if the loss is quadratic in it.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Share {
    value: f64,
    /// The loss's slope at a share of 0, and how much that rises up to a share of 1: in past
    /// minibatches and in this one.
    past: [f64; 2],
    #[serde(alias = "turn")]
    minibatch: [f64; 2],
    /// Of the past slope.
    variance: f64,
    #[serde(alias = "turns")]
    minibatches: f64,
}

impl Share {
    #[inline(always)]
    pub fn get(&self) -> f64 {
        self.value
    }

    #[inline(always)]
    pub fn charge(&mut self, slope: f64, rise: f64) {
        if slope.abs() < STEEPEST && rise < STEEPEST {
            self.minibatch = [self.minibatch[0] + slope, self.minibatch[1] + rise];
        }
    }

    /// The rows of a minibatch err together, and so do `lag` minibatches on end.
    #[inline(always)]
    pub fn close_minibatch(&mut self, Evidence { keep, margin, early }: Evidence, lag: f64) {
        let [slope, rise] = std::mem::take(&mut self.minibatch);
        if slope == 0.0 && rise == 0.0 {
            return;
        }
        self.past = [self.past[0] * keep + slope, self.past[1] * keep + rise];
        self.variance = self.variance * keep * keep + lag * (slope + self.value * rise).powi(2);
        self.minibatches += 1.0;
        let gain = -self.past[0] - (margin + early / self.minibatches) * self.variance.sqrt();
        self.value = if gain > 0.0 { gain / self.past[1].max(gain) } else { 0.0 };
    }
}
