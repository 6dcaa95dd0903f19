//! What a row teaches, as far as can be told without the rows before it in its minibatch.
//!
//! That is most of the work of learning it, and any thread can do it. A pending update takes for
//! granted that the screen leaves the outcome as it is. Where that turns out wrong the work is done
//! again, so a pending update never changes a result.

use super::grades::Grades;
use super::guard::CANDIDATES;
use super::leeway::Leeway;
use super::lesson::Lesson;
use super::levels::Levels;
use super::memo::{CHALLENGE, Members};
use super::memo::{Issued, Recalled, Tail};
use super::view::View;
use crate::Result;
use crate::experts::loss::Loss;
use crate::experts::order::Ranked;
use crate::experts::rule::{Round, Workspace};
use crate::simd::*;

/// What pending updates need of the rule, as it was when the minibatch began.
pub(crate) struct FrozenRule {
    pub(super) loss: Loss,
    pub(super) levels: Option<Levels>,
    pub(super) prior: Vector,
    pub(super) leeway: Leeway,
    pub(super) threshold: f64,
    pub(super) on_corrected: f64,
}

/// Holds a [`Prepared`].
#[derive(Default)]
pub(crate) struct PendingUpdate(pub(super) Workspace);

#[derive(Clone, Default)]
pub(super) struct Prepared<C> {
    pub view: View<C>,
    pub assessment: Assessment<C>,
}

/// How everyone did on one row.
#[derive(Clone, Default)]
pub(super) struct Assessment<C> {
    pub experts: Grades<C>,
    /// The members' and the guard's candidates' losses, linearised at the forecast issued.
    pub members: Members,
    pub candidates: [f64; CANDIDATES],
    /// The loss's slope in the challenger's share, with none of it and with all.
    pub challenge: [f64; 2],
    /// As [`Self::true_regret`] gives it.
    pub regret: f64,
    ranked: Ranked<C>,
    forecast: Vec<f64>,
    average: Vec<f64>,
}

impl FrozenRule {
    #[inline(always)]
    pub fn loss(&self) -> &Loss {
        &self.loss
    }

    #[inline(always)]
    pub fn pending_update<S: Simd>(
        &self,
        simd: S,
        round: &Round,
        memo: &[f64],
        outcome: f64,
        pending_update: &mut PendingUpdate,
    ) -> Result<()> {
        with_storage!(round.usual_size(), C => {
            let mut prepared = pending_update.0.take::<Prepared<C>>();
            self.prepare(simd, round, memo, outcome, &mut prepared)?;
            pending_update.0.put_back(prepared);
        });
        Ok(())
    }

    #[simd]
    fn prepare<S: Simd, C: Storage>(
        &self,
        simd: S,
        round: &Round,
        memo: &[f64],
        outcome: f64,
        Prepared { view, assessment }: &mut Prepared<C>,
    ) -> Result<()> {
        let round = &round.for_storage::<C>();
        let levels = self.levels.as_ref().filter(|_| !round.loss.is_point());
        if view.begin(simd, &self.prior, round, levels) {
            let Recalled { marks, issued, tail, .. } = Recalled::read(round, memo)?;
            self.leeway.judge(simd, (marks, tail.alarms.zero), round.context, self.threshold, view);
            let lesson = Lesson { round, view, issued, tail, outcome };
            assessment.assess(simd, &lesson, outcome, self.on_corrected);
        }
        Ok(())
    }
}

impl<C: Storage> Assessment<C> {
    /// `outcome` is the true one, and `on_corrected` the guard's weight on the correction.
    #[simd]
    pub fn assess<S: Simd>(
        &mut self,
        simd: S,
        lesson: &Lesson<C>,
        outcome: f64,
        on_corrected: f64,
    ) {
        // A function of its own must be told again what its callers knew.
        let round = &lesson.round.for_storage::<C>();
        let (issued, view) = (&lesson.issued[..round.forecasts.components.len()], lesson.view);
        let lesson = &Lesson { round, issued, ..*lesson };
        self.experts.grade(simd, &lesson.for_experts(on_corrected), &mut self.ranked);
        self.charge(simd, lesson);
        self.regret = self.true_regret(simd, round, view, issued, outcome);
    }

    #[inline(always)]
    fn charge<S: Simd>(&mut self, simd: S, lesson: &Lesson<C>) {
        let (mut members, mut candidates) = (splat(simd, 0.0), [0.0; CANDIDATES]);
        let (Tail { share, bold, .. }, mut challenge) = (lesson.tail, [0.0; 2]);
        for (component, issued) in lesson.issued.iter().enumerate() {
            let slope = lesson.slope(component, issued.guarded);
            members += (Lanes::load_array(simd, issued.members) - issued.bank) * slope;
            for (sum, forecast) in candidates.iter_mut().zip(issued.candidates(share)) {
                *sum += (forecast - issued.guarded) * slope;
            }
            let change = bold * issued.challenge();
            if change.abs() > lesson.view.noise {
                for (sum, taken) in challenge.iter_mut().zip([0.0, 1.0]) {
                    *sum +=
                        change * lesson.slope(component, issued.guarded + (taken - share) * change);
                }
            }
        }
        self.challenge = challenge;
        let rounding = lesson.rounding(lesson.issued.iter().map(|issued| issued.guarded));
        let apart = candidates.iter().any(|loss| loss.abs() > rounding);
        self.candidates = if apart { candidates } else { [0.0; CANDIDATES] };
        let real = members.abs().simd_gt(rounding);
        real.select(members, splat(simd, 0.0)).store_array(&mut self.members);
        self.members[CHALLENGE] = 0.0;
    }

    /// The loss of the forecast issued, less that of the average of everyone awake.
    #[inline(always)]
    pub fn true_regret<S: Simd>(
        &mut self,
        simd: S,
        round: &Round,
        view: &View<C>,
        issued: &[Issued],
        outcome: f64,
    ) -> f64 {
        let Self { forecast, average, .. } = self;
        if let [issued] = issued {
            let mut average = [0.0];
            round.forecasts.mean(simd, &view.presence, &mut average);
            return regret(round.loss, view, (&mut [issued.guarded], &average), outcome);
        }
        average.resize(issued.len(), 0.0);
        round.forecasts.mean(simd, &view.presence, average);
        if let Loss::Quantiles(_) = round.loss {
            average.sort_unstable_by(f64::total_cmp);
        }
        forecast.clear();
        forecast.extend(issued.iter().map(|issued| issued.guarded));
        regret(round.loss, view, (forecast, average), outcome)
    }
}

#[inline(always)]
fn regret<C>(
    loss: &Loss,
    view: &View<C>,
    (forecast, average): (&mut [f64], &[f64]),
    outcome: f64,
) -> f64 {
    let mut own = loss.value(forecast, outcome);
    if outcome < 0.0 && view.range.0 >= 0.0 {
        // The combiner may have raised a negative forecast to 0, and been wrong to.
        forecast.iter_mut().for_each(|value| *value = value.max(0.0));
        own = own.max(loss.value(forecast, outcome));
    }
    own - loss.value(average, outcome)
}
