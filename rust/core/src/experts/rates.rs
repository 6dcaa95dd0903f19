//! Rates of 0/1 outcomes (section 3.4.3): a [`Learner`] over Bernoulli experts, under log loss.

use super::foresight::Foresight;
use super::game::{Game, play};
use super::learner::Learner;
use crate::error::ensure;
use crate::simd::*;
use crate::{Error, Result, Watch};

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
    learner.or_undo(|learner| {
        play(
            &mut RateGame { learner, rates, expert_losses, outcomes, tasks, predictions, losses },
            watch,
        )
    })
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
        self.predictions[round] = rate;
        self.losses[round] = match self.outcomes[round] {
            outcome if outcome.is_nan() => f64::NAN,
            outcome => {
                let (known, losses) = &self.expert_losses[outcome as usize];
                self.learner.learn(simd, task, losses.padded(), known.likelihoods())?;
                if outcome == 1.0 { -rate.ln() } else { -(-rate).ln_1p() }
            }
        };
        Ok(())
    }
}
