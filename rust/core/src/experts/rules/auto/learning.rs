//! How one outcome reaches each stage.

use super::Auto;
use super::guard::CANDIDATES;
use super::lesson::{Lesson, Timing};
use super::memo::AVERAGE;
use super::memo::Recalled;
use super::pending_update::{PendingUpdate, Prepared};
use super::screen::Screened;
use super::view::View;
use crate::Result;
use crate::experts::loss::Loss;
use crate::experts::rule::{Feedback, Round, Scratch};
use crate::notes::recall_any;
use crate::simd::*;

/// A longer wait than this counts as this many minibatches.
const LONGEST_LAG: f64 = 8.0;

/// Working space for learning.
#[derive(Default)]
struct Work<C> {
    own: Prepared<C>,
    scaled: [Padded<C>; 2],
}

impl Auto {
    /// [`Rule::learn`](crate::experts::rule::Rule::learn), with a pending update of the row if one
    /// was made.
    #[simd]
    pub fn learn_studied<S: Simd>(
        &mut self,
        simd: S,
        round: &Round,
        feedback: &Feedback,
        pending_update: Option<&PendingUpdate>,
        scratch: &mut Scratch,
    ) -> Result<()> {
        with_storage!(round.usual_size(), C => {
            let mut work = scratch.learning.take::<Work<C>>();
            let prepared = pending_update.and_then(|pending_update| pending_update.0.get());
            self.learn_row(simd, round, feedback, (prepared, &mut work), scratch)?;
            scratch.learning.put_back(work);
        });
        if feedback.minibatch.last {
            self.close_minibatch(simd, feedback.minibatch.rows);
        }
        Ok(())
    }

    /// Whether an outcome that is not yet to be learned is wild, as things stand. `view` is working
    /// space.
    #[simd]
    pub fn is_wild<S: Simd>(
        &self,
        simd: S,
        round: &Round,
        memo: &[f64],
        outcome: f64,
        view: &mut View<Many>,
    ) -> bool {
        let Ok(Recalled { head, marks: marks @ &[mark, ..], tail, .. }) =
            Recalled::read(round, memo)
        else {
            return false;
        };
        view.begin(simd, &self.prior, round, self.levels.of(round.loss)) && {
            let (leeway, threshold) = (&self.screen.leeway, self.tuning.threshold);
            leeway.judge(simd, (marks, tail.alarms.zero), round.context, threshold, view);
            self.screen.verdict(round, (mark, head.outlook, tail.alarms), view, outcome).wild
        }
    }

    #[simd]
    fn learn_row<S: Simd, C: Storage>(
        &mut self,
        simd: S,
        round: &Round,
        feedback: &Feedback,
        (pending_update, Work { own, scaled }): (Option<&Prepared<C>>, &mut Work<C>),
        scratch: &mut Scratch,
    ) -> Result<()> {
        let round = &round.for_storage::<C>();
        let levels = self.levels.of(round.loss);
        let anyone = match pending_update {
            Some(pending_update) => pending_update.view.anyone,
            None => own.view.begin(simd, &self.prior, round, levels),
        };
        if !anyone {
            return Ok(());
        }
        let Recalled { head, marks, proposal, issued, tail, mut rest } =
            Recalled::read(round, feedback.memo)?;
        if pending_update.is_none() {
            let (leeway, threshold) = (&self.screen.leeway, self.tuning.threshold);
            leeway.judge(simd, (marks, tail.alarms.zero), round.context, threshold, &mut own.view);
        }
        let view = pending_update.map_or(&own.view, |pending_update| &pending_update.view);
        let Screened { outcome, set_aside, wild } = match marks.first() {
            Some(&mark) => {
                let (row, seen) = ((round, feedback.minibatch), (mark, head.outlook, tail.alarms));
                self.screen.learn(row, seen, view, feedback.outcome)
            }
            None => Screened { outcome: Some(feedback.outcome), set_aside: false, wild: false },
        };
        scratch.outcome_set_aside |= set_aside;
        scratch.wild_outcome |= wild;

        if self.lag == 0.0 {
            self.bank.open_minibatch(simd);
        }
        let (minibatch, pace) = (self.minibatches.plus(1), 1.0 / feedback.minibatch.rows as f64);
        let lag = (minibatch as f64 - head.minibatch).clamp(1.0, LONGEST_LAG);
        let timing = Timing { minibatch, pace, lag, alike: feedback.minibatch.alike };
        self.lag += lag * pace;
        let Some(outcome) = outcome else {
            let regret = own.assessment.true_regret(simd, round, view, issued, feedback.outcome);
            self.guard.concede(regret);
            return Ok(());
        };
        let (lesson, on_corrected) =
            (Lesson { round, view, issued, tail, outcome }, self.guard.weights()[2]);
        let sound = pending_update.filter(|_| outcome.to_bits() == feedback.outcome.to_bits());
        if sound.is_none() {
            own.assessment.assess(simd, &lesson, feedback.outcome, on_corrected);
        }
        let assessment = sound.map_or(&own.assessment, |pending_update| &pending_update.assessment);

        let scales =
            self.bank.learn(simd, &lesson, timing, (&assessment.experts, scaled), &self.tuning);
        if view.present.len() > 1 {
            let members = load(simd, &assessment.members);
            self.shares.charge(simd, members * scales.typical, pace.sqrt());
        }
        if let Some(proposal) = proposal {
            self.offsets.learn(&lesson, timing, proposal, recall_any(&mut rest)?);
            if !set_aside {
                self.offsets.see(feedback.outcome, minibatch);
            }
        }

        // Nothing says whether a task's first row is wild, and these two would never forget one.
        let proven = if scales.first { 0.0 } else { scales.damping };
        let [without, with] = assessment.challenge.map(|slope| slope * scales.damping);
        self.challenger.share.charge(without, with - without);
        if let Some(levels) = levels {
            self.challenger.learn_quantiles(&lesson, levels, rest, feedback.minibatch)?;
        } else if let Loss::Square { .. } = round.loss {
            self.challenger.leader.learn(
                simd,
                &lesson.for_experts(on_corrected),
                proven,
                &mut scaled[0],
            );
        }

        let charges = assessment.candidates.map(|charge| charge * proven);
        let usable = charges.iter().all(|charge| charge.abs() < 1e290);
        let charges = if usable { charges } else { [0.0; CANDIDATES] };
        self.guard.charge(charges);
        // As the loss is convex, this adds nothing unless the screen or the damping had a part.
        self.guard.concede(assessment.regret + charges[AVERAGE]);
        Ok(())
    }

    #[inline(always)]
    fn close_minibatch<S: Simd>(&mut self, simd: S, rows: usize) {
        self.screen.close_minibatch(simd, rows);
        let lag = std::mem::take(&mut self.lag).max(1.0);
        self.shares.close_minibatch(simd, lag, self.tuning.share_rate);
        self.offsets.close_minibatch(self.tuning.penalty, lag);
        self.challenger.close_minibatch(simd, lag);
        self.guard.close_minibatch(simd, lag);
        self.minibatches.advance();
    }
}
