//! The mix-loss game (Protocol 2): losses in, weights out.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::bayes::Losses;
use super::expert_pool::ExpertPool;
use super::foresight::{self, Foresight};
use super::game::{Game, play};
use super::rule::{Feedback, Round, Rule, Scheme, Scratch};
use super::rules::{AnyRule, RuleSpec};
use crate::error::{ensure, intact};
use crate::simd::*;
use crate::snapshot::{Count, Saved};
use crate::{Error, Matrix, Result, Watch, threads};

#[derive(Clone, Serialize, Deserialize)]
pub struct Learner {
    #[serde(alias = "roster")]
    expert_pool: ExpertPool,
    experts: usize,
    eta: f64,
    rounds: Count,
    #[serde(skip)]
    scratch: Scratch,
    #[serde(skip)]
    awake: Vector,
    #[serde(skip)]
    played: Vector,
}

impl Learner {
    pub fn new(rule: RuleSpec, prior: &[f64], eta: f64) -> Result<Self> {
        ensure!(rule.is_bayesian(), "this rule needs forecasts, not only losses");
        ensure!(eta > 0.0 && eta.is_finite(), "eta must be positive and finite, not {eta}");
        let (scratch, awake, played) = Default::default();
        Ok(Self {
            expert_pool: ExpertPool::new(rule, prior)?,
            experts: prior.len(),
            eta,
            rounds: Count(0),
            scratch,
            awake,
            played,
        })
    }

    pub fn experts(&self) -> usize {
        self.experts
    }

    pub fn rounds(&self) -> u64 {
        self.rounds.0
    }

    pub fn set_scheme(&mut self, scheme: Scheme) {
        self.scratch.scheme = Some(scheme);
    }

    /// Sizes the working space, with everyone awake.
    pub(super) fn prepare(&mut self) {
        self.scratch.fit(self.experts);
        self.played.fit(self.experts);
        self.awake.fit(self.experts);
        self.awake.fill(1.0);
    }

    /// The coming round's weights, all NaN if nobody with weight is awake.
    pub fn weights(&mut self, task: usize, awake: Option<&[f64]>) -> Result<&[f64]> {
        self.prepare();
        if let Some(awake) = awake {
            ensure!(
                awake.len() == self.experts,
                "awake has {} values for {} experts",
                awake.len(),
                self.experts
            );
            self.awake.copy_from_slice(awake);
        }
        dispatch!(simd => self.play(simd, task).map(|weights| &**weights))
    }

    #[inline(always)]
    pub(super) fn play<S: Simd>(&mut self, simd: S, task: usize) -> Result<&Vector> {
        let round = Round::of(task, &self.awake);
        if self
            .expert_pool
            .for_weights(task)
            .weights(simd, &round, &mut self.scratch, &mut self.played)?
            .is_none()
        {
            self.played.fill(f64::NAN);
        }
        Ok(&self.played)
    }

    pub(super) fn eta(&self) -> f64 {
        self.eta
    }

    /// The state of task 0, which is that of all tasks if the rule shares them.
    pub(super) fn rule(&mut self) -> &mut AnyRule {
        self.expert_pool.for_learning(0)
    }

    /// Counts rounds that [`Self::rule`] has learned directly.
    pub(super) fn count_rounds(&mut self, rounds: usize) {
        self.rounds = Count(self.rounds.plus(rounds as u64));
    }

    /// `values` and `likelihoods` may run on past the last expert.
    #[inline(always)]
    pub(super) fn learn<S: Simd>(
        &mut self,
        simd: S,
        task: usize,
        values: &[f64],
        likelihoods: Option<&[f64]>,
    ) -> Result<f64> {
        let feedback =
            Feedback::of(Losses { values, len: self.experts, eta: self.eta, likelihoods });
        let round = Round::of(task, &self.awake);
        let mix_loss = self.expert_pool.for_learning(task).learn(
            simd,
            &round,
            &feedback,
            &mut self.scratch,
        )?;
        self.rounds.advance();
        Ok(mix_loss / self.eta)
    }

    pub fn learn_one(&mut self, task: usize, losses: &[f64]) -> Result<f64> {
        ensure!(
            losses.len() == self.experts,
            "there are {} losses for {} experts",
            losses.len(),
            self.experts
        );
        self.check_losses(0, losses)?;
        self.scratch.fit(self.experts);
        dispatch!(simd => self.learn(simd, task, losses, None))
    }

    fn check_losses(&self, row: usize, losses: &[f64]) -> Result<()> {
        match losses.iter().position(|loss| loss * self.eta == f64::NEG_INFINITY) {
            None => Ok(()),
            column => Err(Error::Cell {
                row,
                column,
                problem: "a loss of -inf leaves regret undefined".into(),
            }),
        }
    }

    /// Plays `game`, and undoes it if it fails. Copying the state first is cheaper than reading
    /// the input twice. A run that is stopped keeps the rounds that it finished.
    pub(super) fn or_undo(&mut self, game: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        self.prepare();
        let before = (self.expert_pool.clone(), self.rounds);
        let outcome = game(self);
        if !matches!(outcome, Ok(()) | Err(Error::Stopped { .. })) {
            (self.expert_pool, self.rounds) = before;
        }
        outcome
    }

    /// Plays one round for each row. `weights`, if wanted, has the shape of `losses`.
    pub fn run<'a>(
        &mut self,
        losses: Matrix<'a>,
        tasks: Option<&'a [u32]>,
        mix_losses: &'a mut [f64],
        weights: Option<&'a mut [f64]>,
        watch: &mut Watch,
    ) -> Result<()> {
        let (rows, columns) = (losses.rows(), losses.columns());
        ensure!(
            columns == self.experts,
            "the losses have {columns} columns for {} experts",
            self.experts
        );
        ensure!(
            tasks.is_none_or(|tasks| tasks.len() == rows)
                && mix_losses.len() == rows
                && weights.as_ref().is_none_or(|weights| weights.len() == rows * columns),
            "tasks and results must have one entry for each of the {rows} rounds"
        );
        // A round of Mixing Past Posteriors can be slow, or call the user, so it is watched
        // closely.
        let in_blocks = rows * columns > 2 * foresight::BLOCK
            && !matches!(self.expert_pool.spec(), RuleSpec::PastPosteriors(_));
        let mut record = Record { losses, tasks, mix_losses, weights };
        self.or_undo(|learner| {
            if !in_blocks {
                return play(
                    &mut MixLossGame {
                        learner,
                        record: &mut record,
                        rounds: 0..rows,
                        likelihoods: None,
                    },
                    watch,
                );
            }
            threads::watched(watch, |progress| {
                foresight::in_blocks(losses, learner.eta, progress, |rounds, known| {
                    learner.learn_block(&mut record, rounds, known)
                })
            })
        })
    }

    /// Returns the place for the mix losses that `known` is left to work out.
    fn learn_block<'a>(
        &mut self,
        record: &mut Record<'a>,
        mut rounds: Range<usize>,
        known: &mut Foresight,
    ) -> Result<&'a mut [f64]> {
        let mut done = 0;
        if let (Some((likelihoods, ratios)), None, None) =
            (known.calm(rounds.len()), record.tasks, &record.weights)
        {
            let rule = self.expert_pool.for_learning(0);
            done = dispatch!(simd => rule.learn_calm(simd, likelihoods, ratios));
            self.count_rounds(done);
        }
        let calm = record.mix_losses.split_off_mut(..done).unwrap_or_default();
        rounds.start += done;
        let likelihoods = known.likelihoods().map(|all| &all[done * self.experts..]);
        play(&mut MixLossGame { learner: self, record, rounds, likelihoods }, &mut Watch::none())?;
        Ok(calm)
    }
}

impl Saved for Learner {
    fn check(&self) -> Result<()> {
        intact(
            self.expert_pool.spec().is_bayesian() && self.expert_pool.is_valid(self.experts),
            "weights",
        )?;
        intact(self.eta > 0.0 && self.eta.is_finite(), "eta")
    }
}

/// A run's input and its results.
struct Record<'a> {
    losses: Matrix<'a>,
    tasks: Option<&'a [u32]>,
    /// Those that are still to be written.
    mix_losses: &'a mut [f64],
    weights: Option<&'a mut [f64]>,
}

struct MixLossGame<'g, 'a> {
    learner: &'g mut Learner,
    record: &'g mut Record<'a>,
    rounds: Range<usize>,
    /// From the first of `rounds` on.
    likelihoods: Option<&'g [f64]>,
}

impl Game for MixLossGame<'_, '_> {
    fn rounds(&self) -> usize {
        self.rounds.len()
    }

    #[inline(always)]
    fn step<S: Simd>(&mut self, simd: S, step: usize) -> Result<()> {
        let (learner, round) = (&mut *self.learner, self.rounds.start + step);
        let Record { losses, tasks, mix_losses, weights } = self.record;
        let task = tasks.map_or(0, |tasks| tasks[round] as usize);
        if let Some(weights) = weights {
            for (awake, loss) in learner.awake.iter_mut().zip(losses.row(round)) {
                *awake = f64::from(!loss.is_nan());
            }
            let played = learner.play(simd, task)?;
            weights[round * played.len()..][..played.len()].copy_from_slice(played);
        }
        let likelihoods = self.likelihoods.map(|all| &all[step * learner.experts..]);
        let mix_loss = learner.learn(simd, task, losses.onward(round), likelihoods)?;
        if let Some(next) = mix_losses.split_off_first_mut() {
            *next = mix_loss;
        }
        if mix_loss == f64::NEG_INFINITY {
            learner.check_losses(round, losses.row(round))?;
        }
        Ok(())
    }
}
