//! What is known of a row, before its outcome, that bears on the size and side of its error.

use bytemuck::{Pod, Zeroable};

use super::history::{Guesses, LARGEST};
use crate::decay::DecayingMean;

pub(super) const SIGNS: usize = 7;
/// No sign goes further from 0, so no input has more than a bounded effect.
const STRONGEST: f64 = 1.5;
/// An outcome this many times larger or smaller than the others is in other units.
const OTHER_UNITS: f64 = 1000.0;

/// Each is free of units, and 0 on an ordinary row.
pub(super) type Signs = [f64; SIGNS];

/// Where the outcomes of one series have been, and on which side of one horizon's forecasts.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Outcomes {
    size: DecayingMean,
    recent: DecayingMean,
    /// The distance of an outcome from `recent`.
    swing: DecayingMean,
    /// The signed error, in usual errors.
    bias: f64,
    /// How many were 0, and how many below it.
    zeros: u32,
    negatives: u32,
}

impl Outcomes {
    /// Whether they have reached 0 and never passed it, as counts do.
    pub fn stop_at_zero(&self) -> bool {
        self.zeros > 0 && self.negatives == 0
    }

    /// The usual error must be positive.
    pub fn signs(&self, forecast: f64, guesses: Guesses) -> Signs {
        let Guesses { usual, recent, today, shared } = guesses;
        let (level, novelty, direction) = if self.size.weight() > 0.0 {
            let forecast = forecast.clamp(-LARGEST, LARGEST);
            let (step, swing) = (forecast - self.recent.mean(), self.swing.mean() + usual);
            let level = (forecast.abs() + usual) / (self.size.mean() + usual);
            (level, (step.abs() + usual) / swing, step / swing)
        } else {
            (1.0, 1.0, 0.0)
        };
        [
            ((recent / usual + 0.1) / 1.1).ln(),
            (today / usual).ln(),
            (shared / usual).ln(),
            level.ln(),
            novelty.ln(),
            direction.asinh(),
            2.0 * self.bias,
        ]
        .map(|sign| sign.clamp(-STRONGEST, STRONGEST))
    }

    /// `usual` is the usual error when the forecast was issued.
    pub fn learn(&mut self, forecast: f64, outcome: f64, usual: f64) {
        if usual > 0.0 {
            self.bias += 0.05 * (((outcome - forecast) / usual).clamp(-2.0, 2.0) - self.bias);
        }
        self.zeros = self.zeros.saturating_add(u32::from(outcome == 0.0));
        self.negatives = self.negatives.saturating_add(u32::from(outcome < 0.0));
        let outcome = outcome.clamp(-LARGEST, LARGEST);
        let (new, old) = (outcome.abs() + usual, self.size.mean() + usual);
        if new.max(old) > OTHER_UNITS * new.min(old) {
            (self.size, self.recent, self.swing) = Default::default();
        }
        let first = self.size.weight() == 0.0;
        self.swing.add(if first { 0.0 } else { (outcome - self.recent.mean()).abs() }, 0.98);
        self.size.add(outcome.abs(), 0.98);
        self.recent.add(outcome, 0.7);
    }
}
