//! What every stage is told of a row that it learns.

use super::memo::{Issued, Tail};
use super::view::View;
use crate::experts::loss::Loss;
use crate::experts::rule::Round;

/// One row and its outcome.
pub struct Lesson<'a, C> {
    pub round: &'a Round<'a>,
    pub view: &'a View<C>,
    pub issued: &'a [Issued],
    pub tail: Tail,
    /// As the screen left it.
    pub outcome: f64,
}

/// When a row is learned.
#[derive(Clone, Copy)]
pub struct Timing {
    /// This minibatch's number, counted from 1.
    pub minibatch: u64,
    /// One over the rows in this minibatch.
    pub pace: f64,
    /// The minibatches from the row's issue to this one: 1 if the outcome came at once.
    pub lag: f64,
    /// The rows in this minibatch at the row's horizon, and those in its series.
    pub alike: [usize; 2],
}

impl<C> Lesson<'_, C> {
    /// The experts are judged with the offset added, or a bias that they share would hide the
    /// best. Moving the outcome does that for every loss that depends only on the error.
    #[inline(always)]
    pub fn for_experts(&self, on_corrected: f64) -> Self {
        let moves = self.round.loss.is_point() && !matches!(self.round.loss, Loss::Percentage);
        let offset = if moves { on_corrected * self.issued[0].correction } else { 0.0 };
        Self { outcome: self.outcome - offset, ..*self }
    }

    /// Losses linearised at `forecast` that differ by this much differ by rounding. Over several
    /// components they can cancel, and what is left would pass for evidence.
    #[inline(always)]
    pub fn rounding(&self, forecast: impl Iterator<Item = f64>) -> f64 {
        let mut steepness = 0.0;
        for (component, value) in forecast.enumerate() {
            steepness += self.slope(component, value).abs();
        }
        self.view.noise * steepness
    }

    #[inline(always)]
    pub fn slope(&self, component: usize, value: f64) -> f64 {
        self.round.loss.slope(component, value, self.outcome, self.view.noise)
    }
}
