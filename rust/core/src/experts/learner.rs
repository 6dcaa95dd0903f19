//! The mix-loss game (Protocol 2): losses in, weights out.

use serde::{Deserialize, Serialize};

use super::bayes::Losses;
use super::game::{Game, play};
use super::roster::Roster;
use super::rule::{Feedback, Round, Rule, Scheme, Scratch};
use super::rules::RuleSpec;
use crate::error::{ensure, intact};
use crate::simd::*;
use crate::snapshot::{Count, Saved};
use crate::{Error, Matrix, Result, Watch};

#[derive(Clone, Serialize, Deserialize)]
pub struct Learner {
    roster: Roster,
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
            roster: Roster::new(rule, prior)?,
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
            .roster
            .for_weights(task)
            .weights(simd, &round, &mut self.scratch, &mut self.played)?
            .is_none()
        {
            self.played.fill(f64::NAN);
        }
        Ok(&self.played)
    }

    /// `losses` may run on past the last expert.
    #[inline(always)]
    pub(super) fn learn<S: Simd>(&mut self, simd: S, task: usize, losses: &[f64]) -> Result<f64> {
        let feedback = Feedback::of(Losses { values: losses, len: self.experts, eta: self.eta });
        let round = Round::of(task, &self.awake);
        let mix_loss =
            self.roster.for_learning(task).learn(simd, &round, &feedback, &mut self.scratch)?;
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
        dispatch!(simd => self.learn(simd, task, losses))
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
        let before = (self.roster.clone(), self.rounds);
        let outcome = game(self);
        if !matches!(outcome, Ok(()) | Err(Error::Stopped { .. })) {
            (self.roster, self.rounds) = before;
        }
        outcome
    }

    /// Plays one round for each row. `weights`, if wanted, has the shape of `losses`.
    pub fn run(
        &mut self,
        losses: Matrix,
        tasks: Option<&[u32]>,
        mix_losses: &mut [f64],
        weights: Option<&mut [f64]>,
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
        self.or_undo(|learner| {
            play(&mut MixLossGame { learner, losses, tasks, mix_losses, weights }, watch)
        })
    }
}

impl Saved for Learner {
    fn check(&self) -> Result<()> {
        intact(self.roster.spec().is_bayesian() && self.roster.is_valid(self.experts), "weights")?;
        intact(self.eta > 0.0 && self.eta.is_finite(), "eta")
    }
}

struct MixLossGame<'a> {
    learner: &'a mut Learner,
    losses: Matrix<'a>,
    tasks: Option<&'a [u32]>,
    mix_losses: &'a mut [f64],
    weights: Option<&'a mut [f64]>,
}

impl Game for MixLossGame<'_> {
    fn rounds(&self) -> usize {
        self.losses.rows()
    }

    #[inline(always)]
    fn step<S: Simd>(&mut self, simd: S, round: usize) -> Result<()> {
        let task = self.tasks.map_or(0, |tasks| tasks[round] as usize);
        if let Some(weights) = &mut self.weights {
            for (awake, loss) in self.learner.awake.iter_mut().zip(self.losses.row(round)) {
                *awake = f64::from(!loss.is_nan());
            }
            let played = self.learner.play(simd, task)?;
            weights[round * played.len()..][..played.len()].copy_from_slice(played);
        }
        let mix_loss = self.learner.learn(simd, task, self.losses.onward(round))?;
        if mix_loss == f64::NEG_INFINITY {
            self.learner.check_losses(round, self.losses.row(round))?;
        }
        self.mix_losses[round] = mix_loss;
        Ok(())
    }
}
