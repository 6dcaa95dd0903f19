//! A rule under a loss: forecasts in, one forecast out.

use serde::{Deserialize, Serialize};

use super::bayes::Losses;
use super::expert_pool::ExpertPool;
use super::loss::{Forecasts, Loss};
use super::rule::{Feedback, Round, Rule, Scratch};
use super::rules::{AnyRule, Auto, FrozenRule, PendingUpdate, RuleSpec};
use super::substitution::substitute;
use crate::Result;
use crate::cell::{Cell, Minibatch};
use crate::error::ensure;
use crate::simd::*;
use crate::snapshot::{format1, renewed};

/// How weights become a forecast, and an outcome becomes losses.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Update {
    /// The loss's substitution function. Sleepers are charged the mix loss.
    Substitute { eta: f64 },
    /// The weighted mean. Sleepers are charged its loss. Without `eta`, a Bayesian rule's rate is
    /// one over the root of the series' summed squared regrets.
    Mean { eta: Option<f64>, gradient: bool },
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Ensemble {
    loss: Loss,
    update: Update,
    #[serde(alias = "roster")]
    expert_pool: ExpertPool,
    /// For each task, when the rate is scaled to the data.
    squared_regrets: Vec<f64>,
    #[serde(skip)]
    weights: Vector,
    #[serde(skip)]
    losses: Vector,
    #[serde(skip)]
    prediction: Vec<f64>,
    #[serde(skip)]
    slopes: Vec<f64>,
}

impl Ensemble {
    pub fn new(rule: RuleSpec, loss: Loss, update: Update, prior: &[f64]) -> Result<Self> {
        let ensemble = Self::of(loss, update, ExpertPool::new(rule, prior)?, Vec::new());
        ensure!(ensemble.parts_agree(), "this rule cannot play this loss in this way");
        Ok(ensemble)
    }

    fn of(loss: Loss, update: Update, expert_pool: ExpertPool, squared_regrets: Vec<f64>) -> Self {
        let (weights, losses, prediction, slopes) = Default::default();
        Self { loss, update, expert_pool, squared_regrets, weights, losses, prediction, slopes }
    }

    pub fn from_format1(old: &format1::Ensemble) -> Result<Self> {
        let (loss, update) = (renewed(&old.loss)?, renewed(&old.update)?);
        Ok(Self::of(
            loss,
            update,
            ExpertPool::from_format1(&old.expert_pool)?,
            old.squared_regrets.clone(),
        ))
    }

    /// Brings up to date the memo of a row that waited in a file of format 1. Only `Auto` wrote
    /// any.
    pub fn renew_memo(&self, cell: Cell, forecasts: Forecasts, memo: &mut Vec<f64>) -> Result<()> {
        if memo.is_empty() {
            return Ok(());
        }
        let (mut scratch, round) = (Scratch::default(), Round::at(cell, forecasts, &self.loss));
        scratch.fit(forecasts.awake.len());
        let rule = self.expert_pool.for_weights(cell.task);
        let weights = &mut Vector::zeros(forecasts.awake.len());
        dispatch!(simd => rule.weights(simd, &round, &mut scratch, weights))?;
        if !scratch.memo.is_empty() {
            Auto::renew_memo(&round, memo, &mut scratch.memo)?;
        }
        *memo = scratch.memo;
        Ok(())
    }

    /// Gives an `Auto` of an earlier release the parts that it lacks.
    pub fn renew(&mut self) {
        self.expert_pool.renew();
    }

    fn parts_agree(&self) -> bool {
        let can = self.rule().abilities();
        (can.bayesian || matches!(self.update, Update::Mean { .. }))
            && (matches!(self.loss, Loss::Square { .. }) || !can.square_loss_only)
            && (!matches!(self.loss, Loss::Quantiles(_)) || can.joins_levels)
    }

    pub fn is_valid(&self, experts: usize) -> bool {
        self.parts_agree() && self.expert_pool.is_valid(experts)
    }

    #[inline(always)]
    pub fn loss(&self) -> &Loss {
        &self.loss
    }

    #[inline(always)]
    pub fn rule(&self) -> &RuleSpec {
        self.expert_pool.spec()
    }

    /// For a rule whose rows can be prepared before they are learned.
    pub fn frozen_rule(&self) -> Option<FrozenRule> {
        self.auto().map(|auto| auto.frozen_rule(&self.loss))
    }

    /// The rule, if it is `Auto`.
    #[inline(always)]
    pub fn auto(&self) -> Option<&Auto> {
        if let AnyRule::Auto(auto) = self.expert_pool.for_weights(0) { Some(auto) } else { None }
    }

    /// Starts loading what `Auto` knows of rows that are to come. Another core may have it.
    #[inline(always)]
    pub fn prefetch<S: Simd>(&self, simd: S, cells: impl Iterator<Item = Cell>) {
        if let Some(auto) = self.auto() {
            auto.prefetch(simd, cells);
        }
    }

    pub fn regret_bound(&self) -> Option<f64> {
        self.expert_pool.regret_bound()
    }

    pub fn add_expert(&mut self) {
        self.expert_pool.add_expert();
    }

    /// Writes the weights, the forecast, or NaN if nobody with weight is awake, and its offsets
    /// from the weighted mean: one for each quantile level, or else one.
    #[simd]
    #[expect(clippy::too_many_arguments)]
    pub fn predict<S: Simd>(
        &self,
        simd: S,
        cell: Cell,
        forecasts: Forecasts,
        scratch: &mut Scratch,
        weights: &mut Vector,
        prediction: &mut [f64],
        offsets: &mut [f64],
    ) -> Result<()> {
        scratch.forecast.clear();
        scratch.mean = None;
        weights.fit(forecasts.awake.len());
        let round = Round::at(cell, forecasts, &self.loss);
        let offset =
            self.expert_pool.for_weights(cell.task).weights(simd, &round, scratch, weights)?;
        let anyone = scratch.mean.is_some() || dot(simd, forecasts.awake, forecasts.awake) > 0.0;
        let Some(offset) = offset.filter(|_| anyone) else {
            weights.fill(f64::NAN);
            prediction.fill(f64::NAN);
            offsets.fill(f64::NAN);
            return Ok(());
        };
        match self.update {
            Update::Substitute { eta } => substitute(
                simd,
                &self.loss,
                eta,
                weights,
                forecasts,
                prediction,
                &mut scratch.spare,
            ),
            Update::Mean { .. } => match scratch.mean {
                Some(mean) => prediction[0] = mean,
                None => forecasts.mean(simd, weights, prediction),
            },
        }
        if !scratch.forecast.is_empty() {
            for (level, offset) in offsets.iter_mut().enumerate() {
                *offset = scratch.forecast[level] - prediction[level];
            }
            prediction.copy_from_slice(&scratch.forecast);
            return Ok(());
        }
        let unshifted = prediction[0];
        offsets[0] = offset;
        prediction[0] += offset;
        // An offset, or Ridge's weights, can carry the mean past the bounds.
        if let Loss::Square { bounds: Some((low, high)) } = self.loss
            && (prediction[0] < low || prediction[0] > high)
        {
            prediction[0] = prediction[0].max(low).min(high);
            offsets[0] = prediction[0] - unshifted;
        }
        Ok(())
    }

    /// Learns one row. Regret is taken against the forecast that the rule would make now;
    /// `current` is that forecast, if the caller has it.
    #[simd]
    #[expect(clippy::too_many_arguments)]
    pub fn learn<S: Simd>(
        &mut self,
        simd: S,
        cell: Cell,
        forecasts: Forecasts,
        outcome: f64,
        current: Option<&[f64]>,
        (memo, pending_update): (&[f64], Option<&PendingUpdate>),
        minibatch: Minibatch,
        scratch: &mut Scratch,
    ) -> Result<()> {
        self.losses.fit(forecasts.awake.len());
        let eta = if self.rule().abilities().scores_itself {
            1.0
        } else {
            let mut prediction = std::mem::take(&mut self.prediction);
            prediction.resize(forecasts.components.len(), 0.0);
            match current {
                Some(current) => prediction.copy_from_slice(current),
                None => {
                    let (mut weights, now) = (std::mem::take(&mut self.weights), &mut prediction);
                    self.predict(simd, cell, forecasts, scratch, &mut weights, now, &mut [0.0])?;
                    self.weights = weights;
                }
            }
            self.prediction = prediction;
            self.charge(simd, cell.task, forecasts, outcome)
        };
        let feedback = Feedback {
            losses: Losses::of(&self.losses, eta),
            relative: matches!(self.update, Update::Mean { .. }),
            outcome,
            slopes: &self.slopes,
            memo,
            minibatch,
        };
        let round = Round::at(cell, forecasts, &self.loss);
        match self.expert_pool.for_learning(cell.task) {
            AnyRule::Auto(auto) => {
                auto.learn_studied(simd, &round, &feedback, pending_update, scratch)
            }
            rule => rule.learn(simd, &round, &feedback, scratch).map(drop),
        }
    }

    /// Sets the losses and slopes for the rule, and returns the rate that multiplies the losses.
    #[inline(always)]
    fn charge<S: Simd>(&mut self, simd: S, task: usize, forecasts: Forecasts, outcome: f64) -> f64 {
        let Self { loss, losses, prediction, .. } = self;
        self.slopes.clear();
        if prediction[0].is_nan() {
            losses.fill(0.0);
            return 1.0;
        }
        let slope = |(component, &value)| loss.slope(component, value, outcome, forecasts.noise);
        self.slopes.extend(prediction.iter().enumerate().map(slope));
        match self.update {
            Update::Substitute { eta } => {
                loss.of_experts(simd, forecasts, outcome, losses);
                for (charged, &awake) in losses.iter_mut().zip(forecasts.awake.iter()) {
                    if awake == 0.0 {
                        *charged = f64::NAN;
                    } else if awake < 1.0 {
                        *charged =
                            awake * *charged + (1.0 - awake) * loss.value(prediction, outcome);
                    }
                }
                eta
            }
            Update::Mean { eta, gradient } => {
                if gradient {
                    let (given, prediction) = ((forecasts, forecasts.awake), prediction.iter());
                    loss.linear_excess(simd, given, prediction.copied(), outcome, losses);
                } else {
                    loss.excess(simd, forecasts, prediction, outcome, losses);
                }
                match eta {
                    Some(eta) => eta,
                    None if self.expert_pool.spec().is_bayesian() => {
                        self.scaled_rate(simd, task, forecasts.awake)
                    }
                    None => 1.0,
                }
            }
        }
    }

    #[inline(always)]
    fn scaled_rate<S: Simd>(&mut self, simd: S, task: usize, awake: &Vector) -> f64 {
        if task >= self.squared_regrets.len() {
            self.squared_regrets.resize(task + 1, 0.0);
        }
        let sum = &mut self.squared_regrets[task];
        *sum += dot(simd, &self.losses, &self.losses) / dot(simd, awake, awake);
        if *sum > 0.0 { sum.sqrt().recip() } else { 1.0 }
    }
}
