//! Quantiles of the errors at one horizon.
//!
//! A row's error, in its series' usual errors, has a centre and a scale on either side, each
//! learned from the row's signs. What remains is pooled over series, and each level's quantile of
//! it is tracked: up when the outcome is above it, down when not, in steps that balance at the
//! level.

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};

use super::history::WILD;
use super::signs::{SIGNS, Signs};
use crate::snapshot::packed;

/// Until more is known, a scale follows recent errors, disagreement and the forecast's size.
const FIRST_SLOPES: Signs = [0.2, 0.3, 0.0, 0.3, 0.0, 0.0, 0.0];
/// The scale of the logistic distribution whose mean size is about 1.
const FIRST_WIDTH: f64 = 0.7;
/// An error of more scales than this teaches the slopes no more.
const LOUDEST: f64 = 8.0;
/// The limits of a slope and of a mark.
const STEEPEST: f64 = 2.0;
const FARTHEST: f64 = 12.0;

/// What was known when a row was issued.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Outlook {
    /// The unit of the errors. Where it is 0, every quantile is the forecast.
    pub usual: f64,
    pub signs: Signs,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Quantiles {
    /// The slopes of the centre, and of the logarithms of the scales below and above it.
    centre: Signs,
    scales: [Signs; 2],
    /// The asinh of each level's quantile, so that steps in the tails are relative.
    marks: Vec<f64>,
    #[serde(with = "packed::one")]
    times: f64,
}

fn dot(slopes: &Signs, signs: &Signs) -> f64 {
    slopes.iter().zip(signs).map(|(slope, sign)| slope * sign).sum()
}

fn nudge(slopes: &mut Signs, signs: &Signs, step: f64) {
    for (slope, sign) in slopes.iter_mut().zip(signs) {
        *slope = (*slope + step * sign).clamp(-STEEPEST, STEEPEST);
    }
}

impl Quantiles {
    pub fn new(levels: &[f64]) -> Self {
        let mark = |level: &f64| (FIRST_WIDTH * (level / (1.0 - level)).ln()).asinh();
        let marks = levels.iter().map(mark).collect();
        Self { centre: [0.0; SIGNS], scales: [FIRST_SLOPES; 2], marks, times: 0.0 }
    }

    fn centre_and_scales(&self, signs: &Signs) -> (f64, [f64; 2]) {
        // A usual error that rests on few errors is itself uncertain.
        let prior_rows = 1.0 + 1.0 / (self.times + 1.0);
        let [below, above] =
            self.scales.each_ref().map(|slopes| prior_rows * dot(slopes, signs).exp());
        (dot(&self.centre, signs) * (below + above) / 2.0, [below, above])
    }

    /// Writes the quantiles in rising order.
    pub fn issue(&self, forecast: f64, outlook: &Outlook, quantiles: &mut [f64]) {
        let (centre, scales) = self.centre_and_scales(&outlook.signs);
        for (quantile, &mark) in quantiles.iter_mut().zip(&self.marks) {
            let error = centre + mark.sinh() * scales[usize::from(mark > 0.0)];
            *quantile = (forecast + outlook.usual * error).clamp(f64::MIN, f64::MAX);
        }
        quantiles.sort_unstable_by(f64::total_cmp);
    }

    /// `at_floor` says that the outcome is the least value that is ever issued, and `pace` is this
    /// row's share of its batch.
    ///
    /// The error is judged by today's marks and slopes. So nothing is kept for each level of a
    /// waiting row, and late outcomes do not ask again for a change already made.
    pub fn learn(
        &mut self,
        levels: &[f64],
        outlook: &Outlook,
        error: f64,
        at_floor: bool,
        pace: f64,
    ) {
        if outlook.usual == 0.0 {
            return;
        }
        self.times = (self.times + pace).min(1000.0);
        let (centre, scales) = self.centre_and_scales(&outlook.signs);
        let residual = error / outlook.usual - centre;
        let side = usize::from(residual > 0.0);
        let scaled = residual / scales[side];

        // The rows of a batch err together, so many of them count for little more than one.
        let step = (pace / (self.times + 20.0)).max(0.005 * pace.sqrt());
        let found = scaled.asinh();
        for (mark, &level) in self.marks.iter_mut().zip(levels) {
            let above = found > *mark;
            // A quantile that was raised to the floor has met this outcome exactly.
            if !(above && at_floor) {
                let surprise = level - f64::from(!above);
                let step = step / (level * (1.0 - level)).max(0.01).sqrt();
                *mark = (*mark + step * surprise).clamp(-FARTHEST, FARTHEST);
            }
        }

        // A wild error counts towards coverage, but says nothing of how errors follow the signs.
        if residual.abs() > WILD {
            return;
        }
        let step = (self.times + 10.0).sqrt().recip().max(0.08) * (pace * pace).cbrt();
        let excess = scaled.abs().min(LOUDEST) - 1.0;
        nudge(&mut self.scales[side], &outlook.signs, 0.24 * step * excess);
        let lean = f64::from(residual > 0.0) - f64::from(residual < 0.0);
        nudge(&mut self.centre, &outlook.signs, 0.04 * step * lean);
    }
}
