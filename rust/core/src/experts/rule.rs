//! What a rule is.

use std::any::Any;
use std::sync::Arc;

use super::bayes::Losses;
use super::loss::{Forecasts, Loss, SQUARE};
use super::number::Masses;
use crate::cell::{Cell, Minibatch};
use crate::simd::*;
use crate::{Foreign, Result};

/// A way of weighting experts. Every call to `learn` is one round.
pub(crate) trait Rule {
    /// Writes the weights for `round`, which are 0 for sleepers, and returns the offset to add to
    /// the weighted forecast. `None` means that nobody with weight is awake.
    fn weights<S: Simd>(
        &self,
        simd: S,
        round: &Round,
        scratch: &mut Scratch,
        weights: &mut Vector,
    ) -> Result<Option<f64>>;

    /// Learns from one round. Rules of the mix-loss game return their mix loss, others 0.
    fn learn<S: Simd>(
        &mut self,
        simd: S,
        round: &Round,
        feedback: &Feedback,
        scratch: &mut Scratch,
    ) -> Result<f64>;

    /// A short cut for rounds of the mix-loss game in which all are awake and no loss is extreme.
    /// Learns as many as it can, as [`Self::learn`] would up to rounding, and returns their number.
    /// It writes the ratios whose logarithms are the mix losses.
    fn learn_calm<S: Simd>(
        &mut self,
        _simd: S,
        _likelihoods: &[f64],
        _ratios: &mut [f64],
    ) -> usize {
        0
    }

    /// Makes room for one more expert, after the others.
    fn add_expert(&mut self);

    /// Whether decoded state is safe to play with this many experts.
    fn is_valid(&self, experts: usize) -> bool;

    /// A bound on the regret so far against the plain average, where the rule tracks one.
    fn regret_bound(&self) -> Option<f64> {
        None
    }
}

/// What is known before the outcome.
pub(crate) struct Round<'a> {
    /// As in [`Cell`].
    pub task: usize,
    pub series: usize,
    pub horizon: usize,
    pub context: usize,
    pub minute: Option<f64>,
    /// Has no components in the mix-loss game.
    pub forecasts: Forecasts<'a>,
    pub loss: &'a Loss,
}

impl<'a> Round<'a> {
    /// A round of the mix-loss game.
    #[inline(always)]
    pub fn of(task: usize, awake: &'a Vector) -> Self {
        let forecasts = Forecasts { awake, components: &[], noise: 0.0 };
        Self::at(Cell { task, series: task, ..Cell::default() }, forecasts, &Loss::Log)
    }

    #[inline(always)]
    pub fn at(cell: Cell, forecasts: Forecasts<'a>, loss: &'a Loss) -> Self {
        let Cell { task, series, horizon, context, minute } = cell;
        Self { task, series, horizon, context, minute, forecasts, loss }
    }

    /// The number of experts under square loss, which is the usual case. Kernels are compiled apart
    /// for it, by [`with_storage`].
    #[inline(always)]
    pub fn usual_size(&self) -> Option<usize> {
        matches!(self.loss, Loss::Square { .. }).then_some(self.forecasts.awake.len())
    }

    /// The same round. Where `C` is an array it is that case, and the compiler can now see it.
    #[inline(always)]
    pub fn for_storage<C: Storage>(&self) -> Self {
        if C::CAPACITY.is_none() {
            return Self { ..*self };
        }
        let components = &self.forecasts.components[..1];
        Self { forecasts: Forecasts { components, ..self.forecasts }, loss: SQUARE, ..*self }
    }

    #[inline(always)]
    pub fn cell(&self) -> Cell {
        let Self { task, series, horizon, context, minute, .. } = *self;
        Cell { task, series, horizon, context, minute }
    }
}

/// What is known after it.
pub(crate) struct Feedback<'a> {
    pub losses: Losses<'a>,
    /// Whether the losses are minus the regrets, as under a weighted mean. Sleepers then have 0.
    pub relative: bool,
    pub outcome: f64,
    /// The loss's slope at the learner's forecast, for each component.
    pub slopes: &'a [f64],
    /// What the rule left in [`Scratch::memo`] when it gave its weights for this row.
    pub memo: &'a [f64],
    pub minibatch: Minibatch,
}

impl<'a> Feedback<'a> {
    /// Feedback in the mix-loss game, which has only losses.
    #[inline(always)]
    pub fn of(losses: Losses<'a>) -> Self {
        Self {
            losses,
            relative: false,
            outcome: f64::NAN,
            slopes: &[],
            memo: &[],
            minibatch: Minibatch::SINGLE,
        }
    }

    /// How much better than the learner each expert did, and 0 for sleepers.
    #[inline(always)]
    pub fn regrets<S: Simd>(&self, simd: S, chunk: usize) -> Lanes<S> {
        -load_or(simd, self.losses.values, self.losses.len, chunk, 0.0)
    }
}

/// A user's mixing scheme: from t to the weights of the posteriors 0..t.
pub type Scheme = Arc<dyn Fn(u64) -> std::result::Result<Vec<f64>, Foreign> + Send + Sync>;

/// What rules share and never save, so that a round allocates nothing.
#[derive(Clone, Default)]
pub(crate) struct Scratch {
    pub likelihoods: Masses,
    pub parked: [Masses; 2],
    pub spare: Vector,
    /// Notes on the weights just given, which come back with the outcome.
    pub memo: Vec<f64>,
    /// A rule that has an offset for each component leaves its whole forecast here.
    pub forecast: Vec<f64>,
    /// A rule that knows the weighted mean of point forecasts leaves it here.
    pub mean: Option<f64>,
    /// Such a rule then need not write its weights.
    pub weights_unwanted: bool,
    /// The experts that the weights just given set aside, and those whose forecasts were wild.
    pub set_aside: Vec<usize>,
    pub wild_experts: Vec<usize>,
    /// The same for the outcome just learned.
    pub outcome_set_aside: bool,
    pub wild_outcome: bool,
    pub scheme: Option<Scheme>,
    pub forecasting: Workspace,
    pub learning: Workspace,
}

/// Working space of a type that only the rule knows. A copy starts empty.
#[derive(Default)]
pub(crate) struct Workspace(Option<Box<dyn Any + Send + Sync>>);

impl Clone for Workspace {
    fn clone(&self) -> Self {
        Self(None)
    }
}

impl Workspace {
    /// What was last put back, or else a new one.
    #[inline(always)]
    pub fn take<T: Any + Default>(&mut self) -> Box<T> {
        self.0.take().and_then(|kept| kept.downcast().ok()).unwrap_or_default()
    }

    #[inline(always)]
    pub fn get<T: Any>(&self) -> Option<&T> {
        self.0.as_ref()?.downcast_ref()
    }

    #[inline(always)]
    pub fn put_back<T: Any + Send + Sync>(&mut self, work: Box<T>) {
        self.0 = Some(work);
    }
}

impl Scratch {
    #[inline(always)]
    pub fn fit(&mut self, experts: usize) {
        if self.spare.len() != experts {
            self.likelihoods = Masses::zeros(experts);
            self.parked = [Masses::zeros(experts), Masses::zeros(experts)];
            self.spare = Vector::zeros(experts);
        }
    }
}

/// Adds an expert with an average share to a distribution.
pub(crate) fn admit(distribution: &mut Vector) {
    let share = 1.0 / (distribution.len() + 1) as f64;
    distribution.iter_mut().for_each(|mass| *mass *= 1.0 - share);
    distribution.push(share);
}
