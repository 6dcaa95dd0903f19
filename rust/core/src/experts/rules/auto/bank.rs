//! Seven ways of weighting the experts, learned from every series, horizon and level together.
//!
//! Each row counts in units of its task's typical loss, so a large series does not drown the rest.

use serde::{Deserialize, Serialize};

use super::learning::Lesson;
use super::members::{Record, Scope};
use super::memo::Issued;
use super::screen::{View, WILD};
use super::unit::Unit;
use super::{CROWD, KEEP_LOCAL, Tuning, grown};
use crate::experts::loss::{Forecasts, Loss};
use crate::experts::order::{Masses, Ranked};
use crate::experts::rule::Round;
use crate::simd::*;
use crate::snapshot::packed;

/// One number for the plain average and then one for each member: the interquartile means under
/// weightings 1 to 3, and the means under weightings 3 to 6.
pub type Members = [f64; WIDTH];
pub const AVERAGE: usize = 0;

/// The weightings: the average's, then trust times the skill to the powers 0, 1 and 2, the
/// records' ratio to the power 8, and the switching weights of the horizon and of the series.
const WEIGHTINGS: usize = 7;
const TRIMMED: [usize; 3] = [1, 2, 3];
const WEIGHTING_OF: [usize; WIDTH] = [0, 1, 2, 3, 3, 4, 5, 6];
const HORIZON_MEMBER: usize = 6;
const SERIES_MEMBER: usize = 7;

/// What the pooled record and each horizon's record keep at every turn.
const KEEP_QUICK: f64 = 0.9;
const KEEP_SLOW: f64 = 0.99;
/// An expert's loss counts as at most this many times the sum of the median's and the typical one.
const WORST: f64 = 3.0;

#[derive(Clone, Default)]
struct Work {
    weightings: [Vector; WEIGHTINGS],
    /// The trimmed weightings, for each expert present.
    masses: Vec<Masses>,
    trims: bool,
    losses: Vector,
    awake: Vector,
    forecast: Vec<f64>,
}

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
    #[serde(skip)]
    work: Work,
}

/// What a row's losses are multiplied by.
#[derive(Clone, Copy)]
pub struct Scales {
    /// Below 1 for a row far worse than is typical, and 0 for the first of a task.
    pub damping: f64,
    /// Brings them to units of the typical loss, damped.
    pub typical: f64,
}

/// A loss's growth when all errors are `times` as large.
#[inline(always)]
fn growth(loss: &Loss, times: f64) -> f64 {
    if let Loss::Square { .. } = loss { times * times } else { times }
}

/// However good its record, an expert's weight is at most its trust. The rest is spread evenly.
#[inline(always)]
fn hold_to_trust<S: Simd>(simd: S, view: &View, weights: &mut Vector) {
    let mut excess = splat(simd, 0.0);
    for chunk in weights.chunks() {
        excess += (weights.get(simd, chunk) - view.trust.get(simd, chunk)).max(0.0);
    }
    let excess = excess.reduce_sum();
    for chunk in weights.chunks() {
        let held = weights.get(simd, chunk).min(view.trust.get(simd, chunk));
        weights.set(chunk, view.base.get(simd, chunk).mul_add(excess, held));
    }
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
            work: Work::default(),
        }
    }

    /// Sets the weightings for a row.
    #[inline(always)]
    pub fn play<S: Simd>(&mut self, simd: S, round: &Round, view: &View, tuning: &Tuning) {
        let work = &mut self.work;
        let horizon = self.horizons.get(round.horizon).unwrap_or(&self.newcomer);
        let series = self.series.get(round.series).unwrap_or(&self.newcomer);
        work.weightings.iter_mut().for_each(|weights| weights.fit(view.base.len()));
        let zero = splat(simd, 0.0);
        let mut totals = [zero; WEIGHTINGS];
        for chunk in view.base.chunks() {
            let (mut peers, mut own) = (splat(simd, 1.0), splat(simd, 1.0));
            for record in [&self.quick, &horizon.record, &series.record] {
                peers *= record.peers.get(simd, chunk) + tuning.doubt;
                own *= record.own.get(simd, chunk) + tuning.doubt;
            }
            let ratio = (peers / own).min(1e30).max(1e-30);
            let skill = if let Loss::Square { .. } = round.loss { ratio.sqrt() } else { ratio };
            let presence = view.presence.get(simd, chunk);
            let sharp = (ratio * ratio) * (ratio * ratio);
            let (base, squared) = (presence * view.trust.get(simd, chunk), skill * skill);
            let masses = [
                base.simd_gt(0.0).select(presence, zero),
                base,
                base * skill,
                base * squared,
                base * (sharp * sharp),
                base * horizon.switching.active.get(simd, chunk),
                base * series.switching.active.get(simd, chunk),
            ];
            for index in 0..WEIGHTINGS {
                work.weightings[index].set(chunk, masses[index]);
                totals[index] += masses[index];
            }
        }
        for (weights, total) in work.weightings.iter_mut().zip(totals) {
            let inverse = total.reduce_sum().recip();
            for chunk in weights.chunks() {
                weights.set(chunk, weights.get(simd, chunk) * inverse);
            }
        }
        if view.doubted {
            for weights in &mut work.weightings[2..] {
                hold_to_trust(simd, view, weights);
            }
        }
        // Probabilities that were trimmed one by one would not sum to 1.
        work.trims = !round.loss.is_on_probabilities() && view.counted >= CROWD;
        if work.trims {
            let [even, mild, firm] = TRIMMED.map(|index| work.weightings[index].padded());
            work.masses.clear();
            work.masses.extend(view.present.iter().map(|&expert| {
                let expert = expert as usize;
                [even[expert], mild[expert], firm[expert], 0.0]
            }));
        }
    }

    /// Writes the members' forecasts, and the experts' weights in their mix by `shares`. Trimming
    /// gives each quantile level its own weights, of which these are the mean.
    #[inline(always)]
    pub fn forecast<S: Simd>(
        &self,
        simd: S,
        round: &Round,
        view: &View,
        ranked: &mut Ranked,
        (shares, weights): (&Members, &mut Vector),
        issued: &mut [Issued],
    ) {
        let (work, components) = (&self.work, round.forecasts.components);
        if view.counted == 1 {
            weights.copy_from_slice(&view.base);
            for (issued, values) in issued.iter_mut().zip(components) {
                issued.members = [dot(simd, weights, values); WIDTH];
            }
            return;
        }
        // As changes to the average, so that members who agree with it give it to the last bit.
        let average = &work.weightings[AVERAGE];
        let everyone = view.counted == view.present.len();
        let start = if everyone { &view.presence } else { average };
        weights.assign(
            #[inline(always)]
            |chunk| start.get(simd, chunk),
        );
        for member in 0..WIDTH {
            let weighting = &work.weightings[WEIGHTING_OF[member]];
            let whole = !(work.trims && TRIMMED.contains(&member));
            if whole {
                for (issued, values) in issued.iter_mut().zip(components) {
                    issued.members[member] = dot(simd, weighting, values);
                }
            }
            for chunk in weights.chunks() {
                let own = if whole { weighting.get(simd, chunk) } else { splat(simd, 0.0) };
                let change = own - average.get(simd, chunk);
                weights
                    .set(chunk, change.mul_add(shares[member], weights.get(simd, chunk)).max(0.0));
            }
        }
        if !work.trims {
            return;
        }
        let [even, mild, firm] = TRIMMED.map(|member| shares[member] / components.len() as f64);
        let weights = weights.padded_mut();
        for (issued, values) in issued.iter_mut().zip(components) {
            ranked.gather(simd, values, &view.present, None);
            let means = ranked.trim(
                &work.masses,
                #[inline(always)]
                |index, kept| {
                    weights[view.present[index] as usize] +=
                        kept[0] * even + kept[1] * mild + kept[2] * firm;
                },
            );
            issued.members[1..4].copy_from_slice(&means[..3]);
        }
    }

    /// How far the experts' middles disagree: their variance under the mild weighting.
    #[inline(always)]
    pub fn disagreement<S: Simd>(&self, simd: S, view: &View) -> f64 {
        let weights = &self.work.weightings[2];
        let mean = dot(simd, weights, view.middles());
        let mut variance = splat(simd, 0.0);
        for chunk in weights.chunks() {
            let (weight, distance) =
                (weights.get(simd, chunk), view.middles().get(simd, chunk) - mean);
            variance += weight.simd_gt(0.0).select(weight * distance * distance, splat(simd, 0.0));
        }
        variance.reduce_sum()
    }

    #[inline(always)]
    pub fn learn<S: Simd>(
        &mut self,
        simd: S,
        lesson: &Lesson,
        ranked: &mut Ranked,
        tuning: &Tuning,
    ) -> Scales {
        let Lesson { round, view, .. } = *lesson;
        let median = self.score(simd, lesson, ranked);
        let unit = grown(&mut self.losses, round.task, Unit::default);
        let known = unit.size > 0.0;
        let damping = unit.see(median, KEEP_LOCAL, growth(round.loss, WILD));
        let typical = if unit.size > 0.0 { damping / unit.size } else { 0.0 };
        // A lone expert says nothing about who is better.
        if typical > 0.0 && view.present.len() > 1 {
            self.learn_records(simd, lesson, median * typical, typical);
            self.learn_switching(simd, lesson, typical, tuning.eta);
        }
        Scales { damping: if known { damping } else { 0.0 }, typical }
    }

    /// Sets every expert's loss, and returns their median.
    #[inline(always)]
    fn score<S: Simd>(&mut self, simd: S, lesson: &Lesson, ranked: &mut Ranked) -> f64 {
        let (Lesson { round, view, outcome, .. }, losses) = (*lesson, &mut self.work.losses);
        losses.fit(view.base.len());
        let forecasts = Forecasts { noise: view.noise, ..round.forecasts };
        round.loss.finite_of_experts(simd, forecasts, outcome, losses);
        for chunk in losses.chunks() {
            // A wild forecast's loss can overflow, even to NaN.
            let loss = losses.get(simd, chunk);
            losses.set(chunk, loss.simd_lt(1e300).select(loss, splat(simd, 1e300)));
        }
        ranked.gather(simd, losses, &view.present, None);
        // Half of the experts may be exactly right, or wild.
        let mean = dot(simd, &view.base, losses);
        ranked.median(simd).max(mean / 8.0).min(2.0 * mean)
    }

    #[inline(always)]
    fn learn_records<S: Simd>(&mut self, simd: S, lesson: &Lesson, median: f64, scale: f64) {
        let (Lesson { round, view, turn, .. }, work) = (*lesson, &mut self.work);
        let worst = growth(round.loss, WORST) * (median + 1.0);
        work.awake.fit(view.base.len());
        for chunk in work.losses.chunks() {
            work.losses.set(chunk, (work.losses.get(simd, chunk) * scale).min(worst));
            // A forecast that was set aside says nothing of its expert's other forecasts.
            let present = view.base.get(simd, chunk).simd_gt(0.0);
            let awake = round.forecasts.awake.get(simd, chunk);
            work.awake.set(chunk, present.select(awake, splat(simd, 0.0)));
        }
        let horizon = grown(&mut self.horizons, round.horizon, || self.newcomer.clone());
        let series = grown(&mut self.series, round.series, || self.newcomer.clone());
        horizon.enter(simd, turn, KEEP_SLOW);
        series.enter(simd, turn, KEEP_LOCAL);
        // The rows of one turn err together, and so do those whose waits overlap.
        let own = lesson.lag.sqrt().recip();
        let pooled = own * lesson.pace.sqrt().sqrt();
        self.quick.learn(simd, &work.awake, &work.losses, median, pooled);
        horizon.record.learn(simd, &work.awake, &work.losses, median, pooled);
        series.record.learn(simd, &work.awake, &work.losses, median, own);
    }

    /// Follows [`Self::learn_records`], which makes the row's scopes and sets who is awake.
    #[inline(always)]
    fn learn_switching<S: Simd>(&mut self, simd: S, lesson: &Lesson, scale: f64, eta: f64) {
        let (Lesson { round, view, outcome, issued, .. }, work) = (*lesson, &mut self.work);
        for chunk in work.awake.chunks() {
            work.awake.set(chunk, work.awake.get(simd, chunk) * view.trust.get(simd, chunk));
        }
        let forecasts = Forecasts { awake: &work.awake, noise: view.noise, ..round.forecasts };
        let count = work.awake.iter().sum::<f64>();
        let scopes = [
            (HORIZON_MEMBER, &mut self.horizons[round.horizon]),
            (SERIES_MEMBER, &mut self.series[round.series]),
        ];
        for ((member, scope), unit) in scopes.into_iter().zip(&mut self.gradients) {
            work.forecast.clear();
            work.forecast.extend(issued.iter().map(|issued| issued.members[member]));
            let excess = &mut work.losses;
            round.loss.linear_excess(simd, forecasts, &work.forecast, outcome, excess);
            let rounding = lesson.rounding(work.forecast.iter().copied());
            for chunk in excess.chunks() {
                let (awake, loss) = (work.awake.get(simd, chunk), excess.get(simd, chunk));
                let real = awake.simd_gt(0.0) & loss.abs().simd_gt(awake * rounding);
                excess.set(chunk, real.select(loss * scale, splat(simd, 0.0)));
            }
            let rate = eta * unit.standardise(dot(simd, excess, excess) / count);
            if rate > 0.0 {
                scope.switching.learn(simd, &view.base, excess, rate);
            }
        }
    }

    #[inline(always)]
    pub fn open_turn<S: Simd>(&mut self, simd: S) {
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
