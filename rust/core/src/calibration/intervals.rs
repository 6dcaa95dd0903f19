//! Prediction intervals by adaptive conformal inference.
//!
//! The radius is the error expected in this series on this row, times one multiplier for all
//! series. The multiplier's logarithm rises after a miss and falls after a hit, by amounts that
//! balance at the wanted coverage. So while it stays bounded, the long-run coverage is that level
//! on any data. The expected error is a mean of four guesses, weighted by exponentiated gradient
//! on the interval score.

use serde::{Deserialize, Serialize};

use crate::decay::DecayingMean;

/// Errors that must be seen before an interval is finite.
const WARM_UP: f64 = 2.5;
/// The multiplier's step falls as `EARLY_STEP / (times + 10)` until it reaches `LEAST_STEP`.
const EARLY_STEP: f64 = 2.5;
const LEAST_STEP: f64 = 0.04;
/// The series' usual error, its recent error, its usual error scaled by how much the experts
/// disagree today, and the error of all series scaled in the same way.
const FIRST_TRUST: [f64; 4] = [0.15, 0.25, 0.45, 0.15];
const TRUST_STEP: f64 = 6.0;
/// The part of the trust that goes back to [`FIRST_TRUST`] at each time.
const TRUST_SHARE: f64 = 0.002;

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct History {
    recent_error: DecayingMean,
    error: DecayingMean,
    spread: DecayingMean,
}

impl History {
    fn add(&mut self, error: f64, spread: f64, pace: f64) {
        self.recent_error.add(error, 1.0 - 0.2 * pace);
        self.error.add(error, 1.0 - 0.02 * pace);
        self.spread.add(spread, 1.0 - 0.02 * pace);
    }
}

/// `error`, scaled by how much more than usual the experts disagree. Their disagreement counts
/// for little where it is small beside the error.
fn scaled_by_spread(error: f64, spread: f64, usual_spread: f64) -> f64 {
    if error > 0.0 { error * ((spread + error / 2.0) / (usual_spread + error / 2.0)) } else { 0.0 }
}

/// What was issued for one row.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(crate) struct Interval {
    radius: f64,
    spread: f64,
    /// Each guess over their weighted mean.
    guesses: [f64; 4],
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Intervals {
    coverage: f64,
    log_multiplier: f64,
    trust: [f64; 4],
    times: f64,
    pooled: History,
    series: Vec<History>,
    least_outcome: f64,
}

impl Intervals {
    pub fn new(coverage: f64) -> Self {
        // A Weibull quantile, close to that of normal errors in units of their mean size.
        let log_multiplier = 0.8 * (-(-coverage).ln_1p()).ln() + 0.07;
        let (pooled, series) = Default::default();
        let (trust, least_outcome) = (FIRST_TRUST, f64::INFINITY);
        Self { coverage, log_multiplier, trust, times: 0.0, pooled, series, least_outcome }
    }

    /// Outcomes that have reached 0 and never passed it, such as counts, are taken to stop there.
    /// That can cost misses at one time only: the first with a negative outcome.
    pub fn ends(&self, issued: Interval, forecast: f64) -> [f64; 2] {
        let stops = self.least_outcome == 0.0 && forecast >= 0.0 && issued.radius.is_finite();
        let below = if stops { issued.radius.min(forecast) } else { issued.radius };
        [forecast - below, forecast + issued.radius]
    }

    /// `spread` is the experts' mean distance from the combined forecast.
    pub fn issue(&self, series: usize, spread: f64) -> Interval {
        if self.pooled.error.weight() < WARM_UP {
            return Interval { radius: f64::INFINITY, spread, guesses: [1.0; 4] };
        }
        let own = self.series.get(series).copied().unwrap_or_default();
        let borrowed =
            scaled_by_spread(self.pooled.error.mean(), spread, self.pooled.spread.mean());
        // What is borrowed from other series fades quickly: they may be far larger than this one.
        let strength = 2.0 * (-0.8 * own.error.weight()).exp();
        let usual = own.error.shrunk(borrowed, strength);
        let today = scaled_by_spread(usual, spread, own.spread.shrunk(spread, strength));
        // Other series count only while they are of about this one's size.
        let likeness = if usual > 0.0 {
            4.0 * (borrowed / (borrowed + usual)) * (usual / (borrowed + usual))
        } else {
            0.0
        };
        let shared = usual + likeness * likeness * (borrowed - usual);
        let guesses = [usual, own.recent_error.shrunk(usual, 0.6), today, shared];
        let expected: f64 =
            guesses.iter().zip(self.trust).map(|(guess, trust)| guess * trust).sum();
        Interval {
            radius: expected * self.log_multiplier.exp(),
            spread,
            guesses: guesses.map(|guess| if expected > 0.0 { guess / expected } else { 1.0 }),
        }
    }

    /// `rows` is the number of rows of this time, which together make one step.
    pub fn learn(
        &mut self,
        series: usize,
        issued: Interval,
        forecast: f64,
        outcome: f64,
        rows: usize,
    ) {
        let (error, pace) = ((outcome - forecast).abs(), 1.0 / rows as f64);
        self.least_outcome = self.least_outcome.min(outcome);
        // Only a radius that the multiplier could have changed says anything about it.
        if issued.radius.is_finite() && issued.radius > 0.0 {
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
        if series >= self.series.len() {
            self.series.resize(series + 1, History::default());
        }
        self.series[series].add(error, issued.spread, 1.0);
        self.pooled.add(error, issued.spread, pace.sqrt());
    }
}
