//! Rates of 0/1 outcomes (section 3.4.3): a [`Learner`] over Bernoulli experts, under log loss.

use super::foresight::Foresight;
use super::game::{Game, play};
use super::learner::Learner;
use super::rules::{AnyRule, Bernoulli, Block};
use crate::error::ensure;
use crate::simd::*;
use crate::{Error, Result, Watch, threads};

/// The rounds times the experts in one block of the multitask rules.
const BLOCK: usize = 1 << 21;
/// Less work than this is done before another thread could start on it.
const BRIEF: usize = 1 << 14;

/// The arcsine grid, on which the Aggregating Algorithm is the Krichevsky-Trofimov estimator.
pub fn bernoulli_rates(experts: usize) -> Vec<f64> {
    let step = std::f64::consts::FRAC_PI_2 / experts as f64;
    (0..experts).map(|expert| ((expert as f64 + 0.5) * step).sin().powi(2)).collect()
}

/// The probability that `task`'s next outcome is 1.
pub fn current_rate(learner: &mut Learner, task: usize) -> Result<f64> {
    let rates = bernoulli_rates(learner.experts());
    Ok(learner.weights(task, None)?.iter().zip(rates).map(|(weight, rate)| weight * rate).sum())
}

/// Predicts each outcome and then learns it. A NaN outcome is only predicted, and has NaN loss.
pub fn estimate_rates(
    learner: &mut Learner,
    outcomes: &[f64],
    tasks: Option<&[u32]>,
    predictions: &mut [f64],
    losses: &mut [f64],
    watch: &mut Watch,
) -> Result<()> {
    let rows = outcomes.len();
    ensure!(
        tasks.is_none_or(|tasks| tasks.len() == rows)
            && predictions.len() == rows
            && losses.len() == rows,
        "tasks and results must have one entry for each of the {rows} outcomes"
    );
    if let Some(row) =
        outcomes.iter().position(|&outcome| outcome != 0.0 && outcome != 1.0 && !outcome.is_nan())
    {
        return Err(Error::Cell {
            row,
            column: None,
            problem: format!("the outcome must be 0 or 1, not {}", outcomes[row]),
        });
    }
    let rates = Vector::from(bernoulli_rates(learner.experts()));
    // The grid is symmetric, so read backwards it is 1 - rate without cancellation.
    let if_one: Vec<f64> = rates.iter().map(|rate| -rate.ln()).collect();
    let expert_losses = [if_one.iter().rev().copied().collect(), if_one]
        .map(|losses: Vec<f64>| (Foresight::of(&losses, learner.eta()), Vector::from(losses)));
    if let AnyRule::Multitask(_) | AnyRule::MultitaskMixture(_) = learner.rule()
        && let [Some(zero), Some(one)] = expert_losses.each_ref().map(|own| own.0.likelihoods())
        && let Some(experts) = Bernoulli::new(&rates, [zero, one].map(|all| &all[..rates.len()]))
    {
        let in_pool = rows * rates.len() > BRIEF;
        let all = Block { experts: &experts, outcomes, tasks, in_pool };
        if !in_pool {
            estimate_block(learner, all, predictions, losses);
            return Ok(());
        }
        let size = BLOCK.div_ceil(rates.len().max(128));
        return threads::watched(watch, |progress| {
            (0..rows).step_by(size).try_for_each(|start| {
                let part = || start..rows.min(start + size);
                let (outcomes, tasks) = (&outcomes[part()], tasks.map(|tasks| &tasks[part()]));
                let block = Block { outcomes, tasks, ..all };
                estimate_block(learner, block, &mut predictions[part()], &mut losses[part()]);
                progress.advance(outcomes.len())
            })
        });
    }
    learner.or_undo(|learner| {
        play(
            &mut RateGame { learner, rates, expert_losses, outcomes, tasks, predictions, losses },
            watch,
        )
    })
}

/// Plays a block by one of the multitask rules. That cannot fail, so nothing is kept to undo it.
fn estimate_block(
    learner: &mut Learner,
    block: Block,
    predictions: &mut [f64],
    losses: &mut [f64],
) {
    match learner.rule() {
        AnyRule::Multitask(rule) => rule.estimate_rates(block, predictions),
        AnyRule::MultitaskMixture(rule) => rule.estimate_rates(block, predictions),
        _ => return,
    }
    for ((loss, &rate), &outcome) in losses.iter_mut().zip(&*predictions).zip(block.outcomes) {
        *loss = log_loss(rate, outcome);
    }
    learner.count_rounds(block.outcomes.iter().filter(|outcome| !outcome.is_nan()).count());
}

fn log_loss(rate: f64, outcome: f64) -> f64 {
    match outcome {
        1.0 => -rate.ln(),
        0.0 => -(-rate).ln_1p(),
        _ => f64::NAN,
    }
}

struct RateGame<'a> {
    learner: &'a mut Learner,
    rates: Vector,
    /// By outcome.
    expert_losses: [(Foresight, Vector); 2],
    outcomes: &'a [f64],
    tasks: Option<&'a [u32]>,
    predictions: &'a mut [f64],
    losses: &'a mut [f64],
}

impl Game for RateGame<'_> {
    fn rounds(&self) -> usize {
        self.outcomes.len()
    }

    #[inline(always)]
    fn step<S: Simd>(&mut self, simd: S, round: usize) -> Result<()> {
        let task = self.tasks.map_or(0, |tasks| tasks[round] as usize);
        let rate = dot(simd, self.learner.play(simd, task)?, &self.rates);
        let outcome = self.outcomes[round];
        (self.predictions[round], self.losses[round]) = (rate, log_loss(rate, outcome));
        if !outcome.is_nan() {
            let (known, losses) = &self.expert_losses[outcome as usize];
            self.learner.learn(simd, task, losses.padded(), known.likelihoods())?;
        }
        Ok(())
    }
}
