//! A correction for the error that all experts share.
//!
//! One robust ridge regression, pooled over tasks, predicts the bank's error from the task's own
//! past, with everything in units of that task's recent mean absolute error. What repeats with the
//! clock or the week is taken out first.

use serde::{Deserialize, Serialize};

use super::lesson::{Lesson, Timing};
use super::memo::{FEATURES, Proposal};
use super::unit::Unit;
use super::view::WILD;
use crate::cell::grown;
use crate::decay::DecayingMean;
use crate::experts::loss::Loss;
use crate::experts::rule::Round;
use crate::seasons::{EVIDENCE, Season, Seasons};
use crate::share::Share;
use crate::simd::Storage;
use crate::snapshot::{Count, packed};

/// What each of three means of past errors keeps at every row.
const MEMORIES: [f64; FEATURES - 2] = [0.3, 0.85, 0.98];
/// Features and errors count as at most this many units.
const CLIP: f64 = 3.0;
/// What the regression forgets at each minibatch.
const DRIFT: f64 = 0.004;
/// The regression proposes nothing until it has seen four minibatches, however many rows they had.
const WARM_UP: f64 = 4.0 - 1e-6;
/// A past this many times larger than the present is left over from a wild row or other units.
const STALE: f64 = 100.0;

#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Past {
    pub errors: [DecayingMean; MEMORIES.len()],
    pub unit: Unit,
}

/// The largest outcome. One that has been hit twice is taken for a limit, like 0 for counts.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Ceiling {
    pub value: Option<f64>,
    pub repeated: bool,
    /// When it was first hit. Within one minibatch, each horizon brings the same outcome again.
    #[serde(alias = "turn")]
    pub minibatch: Count,
}

impl Ceiling {
    fn see(&mut self, outcome: f64, minibatch: u64) {
        if self.value.is_none_or(|value| outcome > value) {
            *self = Self { value: Some(outcome), repeated: false, minibatch: Count(minibatch) };
        }
        self.repeated |= self.value == Some(outcome) && self.minibatch.0 != minibatch;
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
    #[serde(with = "packed")]
    pub tasks: Vec<Past>,
    /// The normal equations, each row ending with its right-hand side.
    pub equations: [[f64; FEATURES + 1]; FEATURES],
    pub evidence: f64,
    pub coefficients: [f64; FEATURES],
    pub ceiling: Ceiling,
    /// The ceiling of minus the outcomes.
    pub floor: Ceiling,
    /// Of the bank's errors, and how much of the day's effect and the week's is taken.
    #[serde(default)]
    pub seasons: Seasons,
    #[serde(default)]
    pub shares: [Share; 2],
}

impl Offsets {
    /// `usual` is the size of the crowd's errors, which bounds what a broken past can do.
    #[inline(always)]
    pub fn season(&self, round: &Round, usual: f64) -> Option<Season> {
        let (minute, most) = (round.minute?, WILD * usual);
        let effects =
            self.seasons.effects(round.task, minute, |slot, all| (slot - all).min(most).max(-most));
        let taken = self.shares[0].get() * effects[0] + self.shares[1].get() * effects[1];
        Some(Season { minute, effects, taken })
    }

    /// The offset with the `seasonal` part, and what the rest was worked out from.
    #[inline(always)]
    pub fn propose(
        &self,
        round: &Round,
        (forecast, seasonal): (f64, f64),
        last_outcome: f64,
    ) -> (f64, Proposal) {
        let Some(past) = self.tasks.get(round.task).filter(|past| past.unit.size > 0.0) else {
            return Default::default();
        };
        let unit = past.unit.size;
        let [quick, medium, slow] = past.errors.map(|errors| errors.shrunk(0.0, 1.0));
        let features = [quick, medium, slow, last_outcome - forecast - seasonal]
            .map(|feature| (feature / unit).clamp(-CLIP, CLIP));
        let terms = with_constant(features).into_iter().zip(self.coefficients);
        let wanted = seasonal + unit * terms.map(|(feature, weight)| feature * weight).sum::<f64>();
        let room_above = self.ceiling.room_above(forecast);
        let room_below = self.floor.room_above(-forecast);
        (wanted.min(room_above).max(-room_below), Proposal { unit, features })
    }

    #[inline(always)]
    pub fn learn(
        &mut self,
        lesson: &Lesson<impl Storage>,
        timing: Timing,
        proposal: &Proposal,
        season: Option<Season>,
    ) {
        let (&Lesson { round, outcome, .. }, issued) = (lesson, &lesson.issued[0]);
        let Timing { pace, lag, .. } = timing;
        let error = outcome - issued.challenged(lesson.tail.share);
        if let Some(season) = season.filter(|_| proposal.unit > 0.0) {
            self.learn_season(round, season, error, proposal.unit, lesson.view.noise);
        }
        let seasonal = season.map_or(0.0, |season| season.taken);
        let (error, correction) = (error - seasonal, issued.correction - seasonal);
        let error = if error.abs() > lesson.view.noise { error } else { 0.0 };
        if proposal.unit > 0.0 {
            let target = (error / proposal.unit).clamp(-1e100, 1e100);
            // The rows of one minibatch err together, and so do those whose waits overlap.
            let weight =
                robust_weight(round.loss, target - correction / proposal.unit) * pace.sqrt() / lag;
            let (keep, features) = (1.0 - DRIFT * pace, with_constant(proposal.features));
            let mut example = [target; FEATURES + 1];
            example[..FEATURES].copy_from_slice(&features);
            for (equation, feature) in self.equations.iter_mut().zip(features) {
                for (sum, value) in equation.iter_mut().zip(example) {
                    *sum = *sum * keep + weight * feature * value;
                }
            }
            self.evidence += pace / lag;
        }

        let past = grown(&mut self.tasks, round.task, Past::default);
        if error != 0.0 && STALE * error.abs().max(past.errors[0].mean().abs()) < past.unit.size {
            *past = Past::default();
            self.seasons.forget(round.task);
        }
        let settled = !past.unit.is_young() && proposal.unit > 0.0;
        let limit = if settled { CLIP * proposal.unit } else { 1e290 };
        past.unit.see(error.abs(), 0.9, WILD);
        for (errors, keep) in past.errors.iter_mut().zip(MEMORIES) {
            errors.add(error.min(limit).max(-limit), keep);
            if errors.mean().abs() > STALE * past.unit.size {
                *errors = DecayingMean::default();
            }
        }
    }

    #[inline(always)]
    fn learn_season(&mut self, round: &Round, season: Season, error: f64, unit: f64, noise: f64) {
        let most = STALE * unit;
        let error = season.taken + (error - season.taken).min(most).max(-most);
        let errors = [error, error - self.shares[0].get() * season.effects[0]];
        let levels = self.seasons.learn(round.task, season.minute, errors);
        for (cycle, share) in self.shares.iter_mut().enumerate() {
            if season.effects[cycle].abs() > noise {
                let unit = unit.max(season.effects[cycle].abs() / WILD);
                let (effect, taken) = (season.effects[cycle] / unit, share.get());
                let left =
                    ((errors[cycle] - levels[cycle]) / unit - taken * effect).clamp(-WILD, WILD);
                share.charge(-effect * (left + taken * effect), effect * effect);
            }
        }
    }

    /// Takes note of an outcome that is not wild.
    #[inline(always)]
    pub fn see(&mut self, outcome: f64, minibatch: u64) {
        self.ceiling.see(outcome, minibatch);
        self.floor.see(-outcome, minibatch);
    }

    #[inline(always)]
    pub fn close_minibatch(&mut self, penalty: f64, lag: f64) {
        self.shares.iter_mut().for_each(|share| share.close_minibatch(EVIDENCE, lag));
        if self.evidence >= WARM_UP {
            self.solve(penalty);
        }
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

#[inline(always)]
fn with_constant(features: [f64; FEATURES - 1]) -> [f64; FEATURES] {
    std::array::from_fn(|index| features.get(index).copied().unwrap_or(1.0))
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
