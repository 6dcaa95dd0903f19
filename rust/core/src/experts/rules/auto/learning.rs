//! How one outcome reaches each stage.

use super::bank::AVERAGE;
use super::guard::CANDIDATES;
use super::memo::{Issued, Recalled};
use super::screen::{Screened, View};
use super::{Auto, Work};
use crate::Result;
use crate::experts::loss::Loss;
use crate::experts::rule::{Feedback, Round};
use crate::simd::*;

/// A longer wait than this counts as this many turns.
const LONGEST_LAG: f64 = 8.0;

/// One row and its outcome.
#[derive(Clone, Copy)]
pub struct Lesson<'a> {
    pub round: &'a Round<'a>,
    pub view: &'a View,
    pub issued: &'a [Issued],
    /// As the screen left it.
    pub outcome: f64,
    /// This turn's number, counted from 1.
    pub turn: u64,
    /// One over the rows in this turn.
    pub pace: f64,
    /// The turns from the row's issue to this one: 1 if the outcome came at once.
    pub lag: f64,
}

impl Lesson<'_> {
    /// Losses linearised at `forecast` that differ by this much differ by rounding. Over several
    /// components they can cancel, and what is left would pass for evidence.
    #[inline(always)]
    pub fn rounding(&self, forecast: impl Iterator<Item = f64>) -> f64 {
        let slopes = forecast.enumerate().map(|(component, value)| self.slope(component, value));
        self.view.noise * slopes.map(f64::abs).sum::<f64>()
    }

    #[inline(always)]
    fn slope(&self, component: usize, value: f64) -> f64 {
        self.round.loss.slope(component, value, self.outcome, self.view.noise)
    }

    /// The members' and the guard's candidates' losses, linearised at the forecast issued.
    #[inline(always)]
    fn charges<S: Simd>(&self, simd: S) -> (Lanes<S>, [f64; CANDIDATES]) {
        let (mut members, mut candidates) = (splat(simd, 0.0), [0.0; CANDIDATES]);
        for (component, issued) in self.issued.iter().enumerate() {
            let slope = self.slope(component, issued.guarded);
            members += (Lanes::load_array(simd, issued.members) - issued.bank) * slope;
            for (sum, forecast) in candidates.iter_mut().zip(issued.candidates()) {
                *sum += (forecast - issued.guarded) * slope;
            }
        }
        let rounding = self.rounding(self.issued.iter().map(|issued| issued.guarded));
        let apart = candidates.iter().any(|loss| loss.abs() > rounding);
        (
            members.abs().simd_gt(rounding).select(members, splat(simd, 0.0)),
            if apart { candidates } else { [0.0; CANDIDATES] },
        )
    }
}

impl Auto {
    /// Says whether the outcome was wild.
    #[inline(always)]
    pub(super) fn learn_row<S: Simd>(
        &mut self,
        simd: S,
        round: &Round,
        feedback: &Feedback,
    ) -> Result<bool> {
        let Recalled { head, marks, proposal, issued } = Recalled::read(round, feedback.memo)?;
        let (Work { view, ranked, .. }, fence) = (&mut self.work, self.tuning.fence);
        self.screen.judge(simd, marks, fence, view);
        let Screened { outcome, wild } = match marks.first() {
            Some(&mark) => {
                self.screen.learn(simd, round, (mark, head.outlook), fence, view, feedback.outcome)
            }
            None => Screened { outcome: Some(feedback.outcome), wild: false },
        };

        if self.lag == 0.0 {
            self.bank.open_turn(simd);
        }
        let (turn, pace) = (self.turns.plus(1), 1.0 / feedback.turn.rows as f64);
        let lag = (turn as f64 - head.turn).clamp(1.0, LONGEST_LAG);
        self.lag += lag * pace;
        let Some(outcome) = outcome else {
            let regret = self.true_regret(simd, round, issued, feedback.outcome);
            self.guard.concede(regret);
            return Ok(wild);
        };
        let lesson = Lesson { round, view, issued, outcome, turn, pace, lag };
        // Experts are judged with the offset added, or a bias that they share would hide the best.
        // Moving the outcome does that for every loss that depends only on the error.
        let moves = proposal.is_some() && !matches!(round.loss, Loss::Percentage);
        let offset = if moves { self.guard.weights()[2] * issued[0].correction } else { 0.0 };
        let for_experts = Lesson { outcome: outcome - offset, ..lesson };
        let scales = self.bank.learn(simd, &for_experts, ranked, &self.tuning);
        let (members, candidates) = lesson.charges(simd);
        if view.present.len() > 1 {
            self.shares.charge(simd, members * scales.typical, pace.sqrt());
        }
        if let Some(proposal) = proposal {
            self.offsets.learn(&lesson, &issued[0], proposal);
            if !wild {
                self.offsets.see(feedback.outcome, turn);
            }
        }

        let charges = candidates.map(|charge| charge * scales.damping);
        let usable = charges.iter().all(|charge| charge.abs() < 1e290);
        let charges = if usable { charges } else { [0.0; CANDIDATES] };
        self.guard.charge(charges);
        // As the loss is convex, this adds nothing unless the screen or the damping had a part.
        let regret = self.true_regret(simd, round, issued, feedback.outcome);
        self.guard.concede(regret + charges[AVERAGE]);
        Ok(wild)
    }

    /// The loss of the forecast issued, less that of the average of everyone awake.
    #[inline(always)]
    fn true_regret<S: Simd>(
        &mut self,
        simd: S,
        round: &Round,
        issued: &[Issued],
        outcome: f64,
    ) -> f64 {
        let Work { view, forecast, average, .. } = &mut self.work;
        average.resize(issued.len(), 0.0);
        round.forecasts.mean(simd, &view.presence, average);
        forecast.clear();
        forecast.extend(issued.iter().map(|issued| issued.guarded));
        if outcome < 0.0 && view.range.0 >= 0.0 {
            // The combiner may have raised a negative forecast to 0, and been wrong to.
            let mine = round.loss.value(forecast, outcome);
            forecast.iter_mut().for_each(|value| *value = value.max(0.0));
            let worse = mine.max(round.loss.value(forecast, outcome));
            return worse - round.loss.value(average, outcome);
        }
        round.loss.value(forecast, outcome) - round.loss.value(average, outcome)
    }

    #[inline(always)]
    pub(super) fn close_turn<S: Simd>(&mut self, simd: S) {
        let lag = std::mem::take(&mut self.lag).max(1.0);
        self.shares.close_turn(simd, lag, self.tuning.haste);
        self.offsets.close_turn(self.tuning.penalty);
        self.guard.close_turn(simd, lag);
        self.turns.advance();
    }
}
