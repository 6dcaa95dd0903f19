//! How one outcome reaches each stage.

use super::Auto;
use super::guard::CANDIDATES;
use super::lesson::{Lesson, Timing};
use super::memo::Recalled;
use super::screen::Screened;
use super::study::Study;
use super::weightings::AVERAGE;
use crate::Result;
use crate::experts::rule::{Feedback, Round, Scratch};
use crate::simd::*;

/// A longer wait than this counts as this many turns.
const LONGEST_LAG: f64 = 8.0;

impl Auto {
    /// [`Rule::learn`](crate::experts::rule::Rule::learn), with a study of the row if one was made.
    #[simd]
    pub fn learn_studied<S: Simd>(
        &mut self,
        simd: S,
        round: &Round,
        feedback: &Feedback,
        study: Option<&Study>,
        scratch: &mut Scratch,
    ) -> Result<()> {
        scratch.wild_outcome |= self.learn_row(simd, round, feedback, study)?;
        if feedback.turn.last {
            self.close_turn(simd);
        }
        Ok(())
    }

    /// Says whether the outcome was wild.
    #[inline(always)]
    fn learn_row<S: Simd>(
        &mut self,
        simd: S,
        round: &Round,
        feedback: &Feedback,
        study: Option<&Study>,
    ) -> Result<bool> {
        let (own, fence) = (&mut self.study, self.tuning.fence);
        let current = study.filter(|study| study.changes == self.screen.leeway.changes);
        let anyone = match current {
            Some(study) => study.view.anyone,
            None => own.view.begin(simd, &self.prior, round, self.levels.of(round.loss)),
        };
        if !anyone {
            return Ok(false);
        }
        let Recalled { head, marks, proposal, issued } = Recalled::read(round, feedback.memo)?;
        if current.is_none() {
            self.screen.leeway.judge(simd, marks, fence, &mut own.view);
        }
        let view = current.map_or(&own.view, |study| &study.view);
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
        let timing = Timing { turn, pace, lag, alike: feedback.turn.alike };
        self.lag += lag * pace;
        let Some(outcome) = outcome else {
            let regret = own.assessment.true_regret(simd, round, view, issued, feedback.outcome);
            self.guard.concede(regret);
            return Ok(wild);
        };
        let lesson = Lesson { round, view, issued, outcome };
        let sound = study.filter(|study| {
            outcome.to_bits() == feedback.outcome.to_bits()
                && (current.is_some() || study.view.trust[..] == view.trust[..])
        });
        if sound.is_none() {
            own.assessment.assess(simd, &lesson, feedback.outcome, self.guard.weights()[2]);
        }
        let assessment = sound.map_or(&own.assessment, |study| &study.assessment);

        let scales = self.bank.learn(simd, &lesson, timing, &assessment.experts, &self.tuning);
        if view.present.len() > 1 {
            let members = load(simd, &assessment.members);
            self.shares.charge(simd, members * scales.typical, pace.sqrt());
        }
        if let Some(proposal) = proposal {
            self.offsets.learn(&lesson, timing, proposal);
            if !wild {
                self.offsets.see(feedback.outcome, turn);
            }
        }

        let charges = assessment.candidates.map(|charge| charge * scales.damping);
        let usable = charges.iter().all(|charge| charge.abs() < 1e290);
        let charges = if usable { charges } else { [0.0; CANDIDATES] };
        self.guard.charge(charges);
        // As the loss is convex, this adds nothing unless the screen or the damping had a part.
        self.guard.concede(assessment.regret + charges[AVERAGE]);
        Ok(wild)
    }

    #[inline(always)]
    fn close_turn<S: Simd>(&mut self, simd: S) {
        let lag = std::mem::take(&mut self.lag).max(1.0);
        self.shares.close_turn(simd, lag, self.tuning.haste);
        self.offsets.close_turn(self.tuning.penalty);
        self.guard.close_turn(simd, lag);
        self.turns.advance();
    }
}
