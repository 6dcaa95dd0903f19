//! Five ways of weighting the experts, learned from every series, horizon and level together.
//!
//! Each row counts in units of its task's typical loss, so a large series does not drown the rest.

use serde::{Deserialize, Serialize};

use super::grades::Grades;
use super::lesson::{Lesson, Timing};
use super::members::{Record, Scope};
use super::unit::Unit;
use super::view::WILD;
use super::{KEEP_LOCAL, Tuning};
use crate::cell::{Cell, grown};
use crate::experts::loss::Loss;
use crate::experts::rule::Round;
use crate::simd::*;
use crate::snapshot::packed;

/// What the pooled record and each horizon's record keep at every minibatch.
const KEEP_QUICK: f64 = 0.9;
const KEEP_SLOW: f64 = 0.99;
/// An expert's loss counts as at most this many times the sum of the median's and the typical one.
const WORST: f64 = 3.0;
/// The most full steps that switching weights take before a forecast shows their effect.
/// With more they overshoot and swing, and rounding errors grow until they decide the forecasts.
const MOST_BLIND: f64 = 24.0;

#[derive(Clone, Serialize, Deserialize)]
pub struct Bank {
    pub quick: Record,
    pub horizons: Vec<Scope>,
    pub series: Vec<Scope>,
    newcomer: Scope,
    /// The median expert's typical loss in each task.
    #[serde(with = "packed")]
    pub losses: Vec<Unit>,
    /// The mean square gradients of the two switching members.
    pub gradients: [Unit; 2],
}

/// What a row's losses are multiplied by.
#[derive(Clone, Copy)]
pub struct Scales {
    /// Below 1 for a row far worse than is typical.
    pub damping: f64,
    /// Whether nothing was known to be typical in the row's task.
    pub first: bool,
    /// Brings them to units of the typical loss, damped.
    pub typical: f64,
}

/// A loss's growth when all errors are `times` as large.
#[inline(always)]
fn growth(loss: &Loss, times: f64) -> f64 {
    if let Loss::Square { .. } = loss { times * times } else { times }
}

impl Bank {
    pub fn new(experts: usize) -> Self {
        Self {
            quick: Record::new(experts),
            horizons: Vec::new(),
            series: Vec::new(),
            newcomer: Scope::new(experts),
            losses: Vec::new(),
            gradients: Default::default(),
        }
    }

    /// What is known of the experts overall, at a row's horizon, and in its series.
    #[inline(always)]
    pub fn known(&self, round: &Round) -> (&Record, &Scope, &Scope) {
        let horizon = self.horizons.get(round.horizon).unwrap_or(&self.newcomer);
        (&self.quick, horizon, self.series.get(round.series).unwrap_or(&self.newcomer))
    }

    #[inline(always)]
    pub fn prefetch<S: Simd>(&self, simd: S, cells: impl Iterator<Item = Cell>) {
        self.quick.prefetch(simd);
        let (mut unseen_horizons, mut last_series) = (0, None);
        for Cell { horizon, series, .. } in cells {
            if horizon >= unseen_horizons
                && let Some(scope) = self.horizons.get(horizon)
            {
                scope.prefetch(simd);
                unseen_horizons = horizon + 1;
            }
            if last_series.replace(series) != Some(series)
                && let Some(scope) = self.series.get(series)
            {
                scope.prefetch(simd);
            }
        }
    }

    /// `scaled` is working space, for the row's losses in units of the typical one.
    #[inline(always)]
    pub fn learn<S: Simd, C: Storage>(
        &mut self,
        simd: S,
        lesson: &Lesson<C>,
        timing: Timing,
        (grades, scaled): (&Grades<C>, &mut [Padded<C>; 2]),
        tuning: &Tuning,
    ) -> Scales {
        let Lesson { round, view, .. } = *lesson;
        let unit = grown(&mut self.losses, round.task, Unit::default);
        let first = unit.size <= 0.0;
        let damping = unit.see(grades.median, KEEP_LOCAL, growth(round.loss, WILD));
        let typical = if unit.size > 0.0 { damping / unit.size } else { 0.0 };
        // A lone expert says nothing about who is better.
        if typical > 0.0 && view.present.len() > 1 {
            scaled.iter_mut().for_each(|scaled| scaled.fit(view.base.len()));
            self.learn_records(simd, round, timing, (grades, &mut scaled[0]), typical);
            let damped =
                |rows: usize| tuning.eta * (MOST_BLIND / (rows as f64 * timing.lag)).min(1.0);
            let etas = [damped(timing.alike[0]), damped(timing.alike[1])];
            self.learn_switching(simd, lesson, (grades, scaled), typical, etas);
        }
        Scales { damping, first, typical }
    }

    #[inline(always)]
    fn learn_records<S: Simd, C: Storage>(
        &mut self,
        simd: S,
        round: &Round,
        timing: Timing,
        (grades, losses): (&Grades<C>, &mut Padded<C>),
        scale: f64,
    ) {
        let (median, awake) = (grades.median * scale, &grades.awake);
        let worst = growth(round.loss, WORST) * (median + 1.0);
        losses.assign(
            #[inline(always)]
            |chunk| (grades.losses.get(simd, chunk) * scale).min(worst),
        );
        let horizon = grown(&mut self.horizons, round.horizon, || self.newcomer.clone());
        let series = grown(&mut self.series, round.series, || self.newcomer.clone());
        horizon.enter(simd, timing.minibatch, KEEP_SLOW);
        series.enter(simd, timing.minibatch, KEEP_LOCAL);
        // The rows of one minibatch err together, and so do those whose waits overlap.
        let own = timing.lag.sqrt().recip();
        let pooled = own * timing.pace.sqrt().sqrt();
        self.quick.learn(simd, awake, losses, median, pooled);
        horizon.record.learn(simd, awake, losses, median, pooled);
        series.record.learn(simd, awake, losses, median, own);
    }

    /// Follows [`Self::learn_records`], which makes the row's scopes.
    #[inline(always)]
    fn learn_switching<S: Simd, C: Storage>(
        &mut self,
        simd: S,
        lesson: &Lesson<C>,
        (grades, scaled): (&Grades<C>, &mut [Padded<C>; 2]),
        scale: f64,
        etas: [f64; 2],
    ) {
        let (Lesson { round, view, .. }, mut rates) = (lesson, [0.0; 2]);
        // Both rates first: each is a long chain of divisions, and two chains can run side by side.
        for (member, scaled) in scaled.iter_mut().enumerate() {
            scaled.assign(
                #[inline(always)]
                |chunk| grades.excess[member].get(simd, chunk) * scale,
            );
            let square = dot(simd, scaled, scaled) / grades.count;
            rates[member] = etas[member] * self.gradients[member].standardise(square);
        }
        let scopes = [&mut self.horizons[round.horizon], &mut self.series[round.series]];
        for member in (0..2).filter(|&member| rates[member] > 0.0) {
            scopes[member].switching.learn(simd, &view.base, &mut scaled[member], rates[member]);
        }
    }

    #[inline(always)]
    pub fn open_minibatch<S: Simd>(&mut self, simd: S) {
        self.quick.forget(simd, KEEP_QUICK);
    }

    pub fn add_expert(&mut self) {
        self.quick.add_expert();
        let scopes = self.horizons.iter_mut().chain(&mut self.series);
        scopes.chain([&mut self.newcomer]).for_each(Scope::add_expert);
    }

    pub fn is_valid(&self, experts: usize) -> bool {
        let scopes = self.horizons.iter().chain(&self.series);
        self.quick.is_valid(experts)
            && scopes.chain([&self.newcomer]).all(|scope| scope.is_valid(experts))
    }
}
