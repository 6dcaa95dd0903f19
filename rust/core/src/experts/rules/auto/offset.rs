//! A correction for the error that all experts share.
//!
//! One robust ridge regression, pooled over series, predicts the bank's error from the series' own
//! past, with everything in units of that series' recent mean absolute error.

use serde::{Deserialize, Serialize};

use crate::decay::DecayingMean;
use crate::experts::loss::Loss;
use crate::experts::rule::{Feedback, Round};

/// What each of three means of past errors keeps at every row.
const MEMORIES: [f64; 3] = [0.3, 0.85, 0.98];
/// Those means, the step from the forecast to the last outcome, and a constant.
const FEATURES: usize = MEMORIES.len() + 2;
/// Features and errors count as at most this many units.
const CLIP: f64 = 3.0;
/// What the regression forgets at each time.
const DRIFT: f64 = 0.004;
/// The regression proposes nothing until its examples weigh this much.
const WARM_UP: f64 = 4.0;

#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Proposal {
    pub offset: f64,
    /// 0 if the series has had no error yet.
    unit: f64,
    features: [f64; FEATURES],
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Past {
    errors: [DecayingMean; MEMORIES.len()],
    size: DecayingMean,
    last_outcome: f64,
}

/// The largest outcome. One that has been hit twice is taken for a limit, like 0 for counts.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Ceiling {
    value: Option<f64>,
    repeated: bool,
}

impl Ceiling {
    fn see(&mut self, outcome: f64) {
        if self.value.is_none_or(|value| outcome >= value) {
            *self = Self { value: Some(outcome), repeated: self.value == Some(outcome) };
        }
    }

    /// The largest offset that does not carry `forecast` past the limit.
    fn room_above(self, forecast: f64) -> f64 {
        self.value
            .filter(|_| self.repeated)
            .map_or(f64::INFINITY, |limit| (limit - forecast).max(0.0))
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Offsets {
    series: Vec<Past>,
    /// The normal equations, each row ending with its right-hand side.
    equations: [[f64; FEATURES + 1]; FEATURES],
    evidence: f64,
    coefficients: [f64; FEATURES],
    ceiling: Ceiling,
    /// The ceiling of minus the outcomes.
    floor: Ceiling,
}

impl Offsets {
    #[inline(always)]
    pub fn propose(&self, round: &Round, forecast: f64) -> Proposal {
        let Some(past) = self.series.get(round.task).filter(|past| past.size.mean() > 1e-290)
        else {
            return Proposal::default();
        };
        let unit = past.size.mean();
        let [quick, medium, slow] = past.errors.map(|errors| errors.shrunk(0.0, 1.0));
        let features = [quick, medium, slow, past.last_outcome - forecast, unit]
            .map(|feature| (feature / unit).clamp(-CLIP, CLIP));
        let wanted = unit
            * features
                .iter()
                .zip(self.coefficients)
                .map(|(feature, weight)| feature * weight)
                .sum::<f64>();
        let room_above = self.ceiling.room_above(forecast);
        let room_below = self.floor.room_above(-forecast);
        Proposal { offset: wanted.min(room_above).max(-room_below), unit, features }
    }

    #[inline(always)]
    pub fn learn(
        &mut self,
        round: &Round,
        feedback: &Feedback,
        forecast: f64,
        proposal: &Proposal,
        penalty: f64,
    ) {
        let (outcome, rows) = (feedback.outcome, feedback.turn.rows as f64);
        let error = if (outcome - forecast).abs() > round.forecasts.noise {
            outcome - forecast
        } else {
            0.0
        };
        if proposal.unit > 0.0 {
            // Rows of one time err together, so each counts for less.
            let weight =
                robust_weight(round.loss, (error - proposal.offset) / proposal.unit) / rows.sqrt();
            let keep = 1.0 - DRIFT / rows;
            let mut example = [error / proposal.unit; FEATURES + 1];
            example[..FEATURES].copy_from_slice(&proposal.features);
            for (equation, feature) in self.equations.iter_mut().zip(proposal.features) {
                for (sum, value) in equation.iter_mut().zip(example) {
                    *sum = *sum * keep + weight * value * feature;
                }
            }
            self.evidence += 1.0 / rows.sqrt();
        }
        if feedback.turn.last && self.evidence >= WARM_UP {
            self.solve(penalty);
        }

        if round.task >= self.series.len() {
            self.series.resize(round.task + 1, Past::default());
        }
        let past = &mut self.series[round.task];
        let limit = if past.size.weight() > 3.0 && proposal.unit > 0.0 {
            CLIP * proposal.unit
        } else {
            f64::INFINITY
        };
        for (errors, keep) in past.errors.iter_mut().zip(MEMORIES) {
            errors.add(error.min(limit).max(-limit), keep);
        }
        past.size.add(error.abs(), 0.9);
        past.last_outcome = outcome;
        self.ceiling.see(outcome);
        self.floor.see(-outcome);
    }

    /// Gaussian elimination. The penalty and the clipped features keep it well conditioned.
    #[inline(always)]
    fn solve(&mut self, penalty: f64) {
        let mut equations = self.equations;
        for pivot in 0..FEATURES {
            equations[pivot][pivot] += penalty;
        }
        for pivot in 0..FEATURES {
            let inverse = equations[pivot][pivot].recip();
            let leading = equations[pivot].map(|value| value * inverse);
            for equation in &mut equations {
                let factor = equation[pivot];
                equation
                    .iter_mut()
                    .zip(leading)
                    .for_each(|(value, leading)| *value -= factor * leading);
            }
            equations[pivot] = leading;
        }
        self.coefficients = equations.map(|equation| equation[FEATURES]);
    }
}

/// The weight that makes least squares act like the loss, with Huber's cap for square loss.
#[inline(always)]
fn robust_weight(loss: &Loss, residual: f64) -> f64 {
    let steepness = match loss {
        Loss::Square { .. } => return CLIP / residual.abs().max(CLIP),
        Loss::Pinball(level) => 2.0 * if residual > 0.0 { *level } else { 1.0 - level },
        _ => 1.0,
    };
    steepness / residual.abs().max(0.5)
}
