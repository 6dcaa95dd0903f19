//! The experts' losses on one row, before they are brought to the task's units.

use super::lesson::Lesson;
use super::weightings::SWITCHING;
use crate::experts::loss::Forecasts;
use crate::experts::order::Ranked;
use crate::simd::*;

#[derive(Clone, Default)]
pub struct Grades<C> {
    pub losses: Padded<C>,
    pub median: f64,
    /// A forecast that was set aside says nothing of its expert's other forecasts, and has 0 here.
    pub awake: Padded<C>,
    /// The sum of those, each times its trust.
    pub count: f64,
    /// The losses less each switching member's, linearised at that member's forecast.
    pub excess: [Padded<C>; 2],
    trusted: Padded<C>,
    raw: Padded<C>,
}

impl<C: Storage> Grades<C> {
    #[inline(always)]
    pub fn grade<S: Simd>(&mut self, simd: S, lesson: &Lesson<C>, ranked: &mut Ranked<C>) {
        let Lesson { round, view, outcome, issued, .. } = *lesson;
        self.median = self.score(simd, lesson, ranked);
        let (zero, experts) = (splat(simd, 0.0), view.base.len());
        self.awake.fit(experts);
        self.trusted.fit(experts);
        let mut count = zero;
        for chunk in view.base.chunks() {
            let present = view.base.get(simd, chunk).simd_gt(0.0);
            let awake = present.select(round.forecasts.awake.get(simd, chunk), zero);
            self.awake.set(chunk, awake);
            self.trusted.set(chunk, awake * view.trust.get(simd, chunk));
            count += self.trusted.get(simd, chunk);
        }
        self.count = count.reduce_sum();
        let forecasts = (Forecasts { noise: view.noise, ..round.forecasts }, &self.trusted);
        for (member, excess) in SWITCHING.into_iter().zip(&mut self.excess) {
            let forecast = issued.iter().map(|issued| issued.members[member]);
            excess.fit(experts);
            round.loss.linear_excess(simd, forecasts, forecast.clone(), outcome, &mut self.raw);
            let rounding = lesson.rounding(forecast);
            for chunk in excess.chunks() {
                let (awake, loss) = (self.trusted.get(simd, chunk), self.raw.get(simd, chunk));
                let real = awake.simd_gt(0.0) & loss.abs().simd_gt(awake * rounding);
                excess.set(chunk, real.select(loss, zero));
            }
        }
    }

    /// Sets every expert's loss, and returns their median.
    #[inline(always)]
    fn score<S: Simd>(&mut self, simd: S, lesson: &Lesson<C>, ranked: &mut Ranked<C>) -> f64 {
        let (&Lesson { round, view, outcome, .. }, losses) = (lesson, &mut self.losses);
        losses.fit(view.base.len());
        self.raw.fit(view.base.len());
        let forecasts = Forecasts { noise: view.noise, ..round.forecasts };
        round.loss.finite_of_experts(simd, forecasts, outcome, &mut self.raw);
        for chunk in losses.chunks() {
            // A wild forecast's loss can overflow, even to NaN.
            losses.set(chunk, self.raw.get(simd, chunk).min_precise(1e300));
        }
        ranked.gather(simd, losses, &view.present);
        // Half of the experts may be exactly right, or wild.
        let mean = dot(simd, &view.base, losses);
        ranked.median(simd, None).max(mean / 8.0).min(2.0 * mean)
    }
}
