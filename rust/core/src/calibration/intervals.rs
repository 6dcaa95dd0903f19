//! Prediction intervals at one horizon, by adaptive conformal inference.
//!
//! The radius is the error expected in this series on this row, times one multiplier for all
//! series. The multiplier's logarithm rises after a miss and falls after a hit, by amounts that
//! balance at the wanted coverage. So while it stays bounded, the long-run coverage is that level
//! on any data. The expected error is a mean of four guesses, weighted by exponentiated gradient
//! on the interval score.

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};

use super::history::Guesses;
use crate::cell::HorizonBatch;
use crate::snapshot::{format1, packed};

/// The multiplier's step falls as `EARLY_STEP / (times + 10)` until it reaches `LEAST_STEP`.
const EARLY_STEP: f64 = 2.5;
const LEAST_STEP: f64 = 0.04;
/// In the usual, recent, today's and shared guesses.
const FIRST_TRUST: [f64; 4] = [0.15, 0.25, 0.45, 0.15];
const TRUST_STEP: f64 = 6.0;
/// The part of the trust that goes back to [`FIRST_TRUST`] at each time.
const TRUST_SHARE: f64 = 0.002;
/// A batch must have more rows than this for its share of misses to move the swell.
const FEW_ROWS: f64 = 24.0;
const SWELL_STEP: f64 = 0.08;
const SWELL_KEPT: f64 = 0.9;

/// What was issued for one row.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Interval {
    radius: f64,
    /// The batches that had been learned.
    batches: f64,
    /// Each guess over their weighted mean.
    guesses: [f64; 4],
}

impl Interval {
    pub const UNBOUNDED: Self = Self { radius: f64::INFINITY, batches: 0.0, guesses: [1.0; 4] };

    pub fn from_format1(old: &format1::Interval) -> Self {
        Self { radius: old.radius, batches: 0.0, guesses: old.guesses }
    }

    /// `stops` says that outcomes are taken to stop at 0.
    pub fn ends(&self, forecast: f64, stops: bool) -> [f64; 2] {
        let stops = stops && forecast >= 0.0 && self.radius.is_finite();
        [
            forecast - if stops { self.radius.min(forecast) } else { self.radius },
            forecast + self.radius,
        ]
    }
}

/// A passing addition to the multiplier's logarithm, for when many series turn easy or hard
/// together. The multiplier alone takes dozens of batches to come down, however many rows say so.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
struct Swell {
    height: f64,
    batches: f64,
    /// Sums over the batch being learned.
    rows: f64,
    misses: f64,
    freshness: f64,
}

impl Swell {
    fn count(&mut self, issued: &Interval, error: f64) {
        self.rows += 1.0;
        self.misses += f64::from(error > issued.radius);
        // Late outcomes go on asking for a change already made, so full steps would overshoot.
        self.freshness += (1.0 + self.batches - issued.batches).recip();
    }

    fn settle(&mut self, coverage: f64) {
        let Self { height, batches, rows, misses, freshness } = *self;
        *self = Self { height: SWELL_KEPT * height, batches: batches + 1.0, ..Self::default() };
        if rows > FEW_ROWS {
            let log_odds = |misses: f64| ((misses + 0.5) / (rows - misses + 0.5)).ln();
            let excess = (log_odds(misses) - log_odds(rows * (1.0 - coverage))).clamp(-3.0, 3.0);
            self.height += SWELL_STEP * (1.0 - FEW_ROWS / rows) * (freshness / rows) * excess;
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Intervals {
    coverage: f64,
    log_multiplier: f64,
    trust: [f64; 4],
    #[serde(with = "packed::one")]
    times: f64,
    #[serde(with = "packed::one")]
    swell: Swell,
}

impl Intervals {
    pub fn new(coverage: f64) -> Self {
        // A Weibull quantile, close to that of normal errors in units of their mean size.
        let log_multiplier = 0.8 * (-(-coverage).ln_1p()).ln() + 0.07;
        Self { coverage, log_multiplier, trust: FIRST_TRUST, times: 0.0, swell: Swell::default() }
    }

    pub fn from_format1(old: &format1::Intervals) -> Self {
        let format1::Intervals { coverage, log_multiplier, trust, times, .. } = *old;
        Self { coverage, log_multiplier, trust, times, swell: Swell::default() }
    }

    pub fn issue(&self, guesses: Guesses) -> Interval {
        let guesses = [guesses.usual, guesses.recent, guesses.today, guesses.shared];
        let expected: f64 =
            guesses.iter().zip(self.trust).map(|(guess, trust)| guess * trust).sum();
        Interval {
            radius: (expected * (self.log_multiplier + self.swell.height).exp()).min(f64::MAX),
            batches: self.swell.batches,
            guesses: guesses.map(|guess| if expected > 0.0 { guess / expected } else { 1.0 }),
        }
    }

    pub fn learn(&mut self, issued: &Interval, error: f64, batch: HorizonBatch) {
        // Only a radius that the multiplier could have changed says anything about it.
        if issued.radius.is_finite() && issued.radius > 0.0 {
            self.swell.count(issued, error);
            self.step(issued, error, 1.0 / batch.rows as f64);
        }
        if batch.last {
            self.swell.settle(self.coverage);
        }
    }

    /// `pace` is this row's share of its batch, which makes one step in all.
    fn step(&mut self, issued: &Interval, error: f64, pace: f64) {
        self.times = (self.times + pace).min(1000.0);
        let surprise = f64::from(error > issued.radius) - (1.0 - self.coverage);
        let step = (EARLY_STEP / (self.times + 10.0)).max(LEAST_STEP) * pace;
        self.log_multiplier = (self.log_multiplier + step * surprise).clamp(-30.0, 30.0);
        let step = TRUST_STEP * (pace / (self.times + 10.0)).sqrt();
        for (trust, guess) in self.trust.iter_mut().zip(issued.guesses) {
            *trust *= (step * surprise * (guess - 1.0).min(2.0)).exp();
        }
        let (total, share) = (self.trust.iter().sum::<f64>(), TRUST_SHARE * pace);
        for (trust, first) in self.trust.iter_mut().zip(FIRST_TRUST) {
            *trust = *trust / total * (1.0 - share) + first * share;
        }
    }
}
