//! Tells wild forecasts and outcomes from the rest.
//!
//! A forecast's distance from the crowd is measured in units of the crowd's spread plus its typical
//! error. So an expert that is always apart and right is never far: the crowd errs by as much.

use serde::{Deserialize, Serialize};

use super::levels::Levels;
use super::unit::Unit;
use super::{KEEP_LOCAL, grown};
use crate::experts::loss::ROUNDING;
use crate::experts::order::Ranked;
use crate::experts::rule::Round;
use crate::simd::*;
use crate::snapshot::packed;

/// A forecast this many units away is set aside, and an outcome counts as at most this far out.
pub const WILD: f64 = 10.0;
/// An outcome this many units out is set aside. Real prices do spike by ten.
const WILD_OUTCOME: f64 = 20.0;
/// After this many such rows on end, it is the world that has changed.
const PATIENCE: u32 = 100;
/// The least and the greatest leeway.
const LEEWAY: (f64, f64) = (0.125, 100.0);
/// How a leeway below 1 grows on a row near the crowd.
const HEALING: f64 = 1.25;
/// Of two experts without a past, one is wild only if it is this many times the other.
const ABSURD: f64 = 1e6;

/// Where the crowd stood on one feature: the point forecast, or one of a set of quantiles' three.
#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Mark {
    pub centre: f64,
    pub unit: f64,
}

/// What the screen knew of outcomes when a row was issued.
#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Outlook {
    /// The series' last outcome, or NaN.
    pub last: f64,
    /// The first mark's unit, without the allowance for a short past.
    pub unit: f64,
}

/// One row, as the screen sees it.
#[derive(Clone, Default)]
pub struct View {
    /// Prior times awake, summing to 1.
    pub presence: Vector,
    /// The experts of positive presence.
    pub present: Vec<u32>,
    /// In units, before any leeway.
    distance: Vector,
    /// 1 near the crowd, and 0 for a forecast that is set aside or absent.
    pub trust: Vector,
    /// Presence times trust, summing to 1.
    pub base: Vector,
    /// How many experts have any trust.
    pub counted: usize,
    /// Whether any of those has less than full trust.
    pub doubted: bool,
    /// Differences up to this size are rounding.
    pub noise: f64,
    /// The least and the greatest value of those experts.
    pub range: (f64, f64),
    outline: [Vector; 3],
}

/// An outcome, made safe to learn from.
pub struct Screened {
    /// `None` if the row is not to be learned.
    pub outcome: Option<f64>,
    pub wild: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Screen {
    /// What each expert's distance is divided by.
    pub leeway: Vector,
    /// The centre's typical error in each task.
    #[serde(with = "packed")]
    pub errors: Vec<Unit>,
    /// The rows on end, in each task, whose outcome and forecasts were far apart.
    #[serde(with = "packed")]
    streaks: Vec<u32>,
    /// For each series; NaN before its first.
    #[serde(with = "packed")]
    pub last_outcomes: Vec<f64>,
}

impl View {
    /// Says whether anyone with weight is awake.
    #[inline(always)]
    pub fn begin<S: Simd>(
        &mut self,
        simd: S,
        prior: &Vector,
        round: &Round,
        levels: Option<&Levels>,
    ) -> bool {
        if self.trust.len() != prior.len() {
            let zeros = Vector::zeros(prior.len());
            for vector in [&mut self.presence, &mut self.distance, &mut self.trust, &mut self.base]
                .into_iter()
                .chain(&mut self.outline)
            {
                vector.clone_from(&zeros);
            }
        }
        let anyone = self.presence.distribute(
            simd,
            #[inline(always)]
            |chunk| prior.get(simd, chunk) * round.forecasts.awake.get(simd, chunk),
        );
        let mut count = splat(simd, 0.0);
        for chunk in prior.chunks() {
            count += self
                .presence
                .get(simd, chunk)
                .simd_gt(0.0)
                .select(splat(simd, 1.0), splat(simd, 0.0));
        }
        let count = count.reduce_sum() as usize;
        if count < prior.len() || self.present.len() != count {
            self.list_present();
        }
        match levels {
            Some(levels) => levels.outline(simd, round.forecasts.components, &mut self.outline),
            None => self.outline[0].assign(
                #[inline(always)]
                |chunk| round.forecasts.components[0].get(simd, chunk),
            ),
        }
        anyone && count > 0
    }

    #[inline(always)]
    fn list_present(&mut self) {
        self.present.resize(self.presence.len(), 0);
        let mut count = 0;
        for (expert, &presence) in self.presence.iter().enumerate() {
            self.present[count] = expert as u32;
            count += usize::from(presence > 0.0);
        }
        self.present.truncate(count);
    }

    /// Every expert's point forecast, or the middle of its quantiles.
    #[inline(always)]
    pub fn middles(&self) -> &Vector {
        &self.outline[0]
    }
}

impl Screen {
    pub fn new(experts: usize) -> Self {
        let (errors, streaks, last_outcomes) = Default::default();
        Self { leeway: Vector::filled(experts, 1.0), errors, streaks, last_outcomes }
    }

    /// Finds the crowd on as many features as there are `marks`.
    #[inline(always)]
    pub fn survey<S: Simd>(
        &self,
        simd: S,
        round: &Round,
        levels: Option<&Levels>,
        view: &View,
        ranked: &mut Ranked,
        marks: &mut [Mark],
    ) -> Outlook {
        let last = self.last_outcomes.get(round.series).copied().filter(|last| !last.is_nan());
        for (mark, values) in marks.iter_mut().zip(&view.outline) {
            // The last outcome breaks the tie in an even crowd, which gives two experts a majority.
            let voter = match view.present[..] {
                [one, other] if last.is_none() => {
                    plausible(values[one as usize], values[other as usize])
                }
                _ => last.filter(|_| view.present.len().is_multiple_of(2)),
            };
            ranked.gather(simd, values, &view.present, voter);
            mark.centre = ranked.median(simd);
            ranked.fold(simd, mark.centre);
            mark.unit = ranked.median(simd);
        }
        let errors = self.errors.get(round.task).copied().unwrap_or_default();
        let width = levels.map_or(0.0, |levels| (marks[2].centre - marks[1].centre) / levels.span);
        let Mark { centre: middle, unit: spread } = marks.first().copied().unwrap_or_default();
        let typical = errors.size.max(width);
        for mark in marks {
            mark.unit += typical + (mark.centre - middle).abs();
            if errors.is_young() && width <= 0.0 {
                mark.unit = (WILD * mark.unit).max(mark.centre.abs() / 2.0);
            }
            mark.unit = (mark.unit + ROUNDING * mark.centre.abs()).clamp(1e-300, f64::MAX);
        }
        Outlook { last: last.unwrap_or(f64::NAN), unit: spread + typical }
    }

    /// Sets each expert's trust, which falls as the square of its distance beyond `fence`.
    #[inline(always)]
    pub fn judge<S: Simd>(&self, simd: S, marks: &[Mark], fence: f64, view: &mut View) {
        let (zero, infinity) = (splat(simd, 0.0), splat(simd, f64::INFINITY));
        let mut nearest = infinity;
        for chunk in view.trust.chunks() {
            let mut distance = zero;
            for (mark, values) in marks.iter().zip(&view.outline) {
                distance = distance.max((values.get(simd, chunk) - mark.centre).abs() / mark.unit);
            }
            let present = view.presence.get(simd, chunk).simd_gt(0.0);
            distance = present.select(distance.min(1e300), zero);
            view.distance.set(chunk, distance);
            let allowed = present.select(distance / self.leeway.get(simd, chunk), infinity);
            view.trust.set(chunk, allowed);
            nearest = nearest.min(allowed);
        }
        // Each set of quantiles can be wild in another feature, and someone must forecast.
        let nearest = nearest.reduce_min();
        let stretch = if nearest > WILD { nearest } else { 1.0 };
        let (mut low, mut high, mut counted) = (infinity, -infinity, zero);
        let mut least_trust = splat(simd, 1.0);
        let (least, greatest) = if marks.len() > 1 { (1, 2) } else { (0, 0) };
        for chunk in view.trust.chunks() {
            let distance = view.trust.get(simd, chunk);
            let counts = distance.simd_le((WILD * stretch).min(1e305));
            let nearness = if (counts & distance.simd_gt(fence * stretch)).any_true() {
                splat(simd, fence * stretch) / distance.max(fence * stretch)
            } else {
                splat(simd, 1.0)
            };
            view.trust.set(chunk, counts.select(nearness * nearness, zero));
            least_trust = counts.select(least_trust.min(nearness), least_trust);
            low = low.min(counts.select(view.outline[least].get(simd, chunk), infinity));
            high = high.max(counts.select(view.outline[greatest].get(simd, chunk), -infinity));
            counted += counts.select(splat(simd, 1.0), zero);
        }
        view.range = (low.reduce_min(), high.reduce_max());
        view.doubted = least_trust.reduce_min() < 1.0;
        view.counted = counted.reduce_sum() as usize;
        view.noise = ROUNDING
            * if marks.is_empty() { 1.0 } else { view.range.0.abs().max(view.range.1.abs()) };
        if view.counted == view.present.len() && !view.doubted {
            return view.base.assign(
                #[inline(always)]
                |chunk| view.presence.get(simd, chunk),
            );
        }
        view.base.distribute(
            simd,
            #[inline(always)]
            |chunk| view.presence.get(simd, chunk) * view.trust.get(simd, chunk),
        );
    }

    /// Learns from the outcome of a row that [`Self::judge`] has just seen.
    #[inline(always)]
    pub fn learn<S: Simd>(
        &mut self,
        simd: S,
        round: &Round,
        (mark, outlook): (Mark, Outlook),
        fence: f64,
        view: &View,
        outcome: f64,
    ) -> Screened {
        let foreseen = self.adjust_leeway(simd, mark.centre, fence, view, outcome);
        // `min` and `max` pass over a NaN.
        let (low, high) = (view.range.0.min(outlook.last), view.range.1.max(outlook.last));
        let within = |reach: f64| outcome.max(low - reach).min(high + reach);
        let has_unit = mark.unit > (2.0 * view.noise).max(1e-300);
        let wild = has_unit && !foreseen && within(WILD_OUTCOME * mark.unit) != outcome;
        // The outcome is as usual, so it was all the forecasts that were wild.
        let errors = grown(&mut self.errors, round.task, Unit::default);
        let astray = !errors.is_young()
            && !foreseen
            && (view.range.0 - outcome).max(outcome - view.range.1) > WILD_OUTCOME * errors.size
            && (outcome - outlook.last).abs() <= WILD_OUTCOME * errors.size;

        let streak = grown(&mut self.streaks, round.task, || 0);
        *streak = if wild || astray { streak.saturating_add(1) } else { 0 };
        let learned = !(1..=PATIENCE).contains(streak);
        let unit = if outlook.unit > view.noise { outlook.unit } else { mark.unit };
        let pulled_in = if has_unit { within(WILD * unit) } else { outcome };
        let last = grown(&mut self.last_outcomes, round.series, || f64::NAN);
        if learned || !wild {
            *last = pulled_in;
        }
        let error = (outcome - mark.centre).abs();
        if learned && error > view.noise {
            errors.see(error, KEEP_LOCAL, WILD);
        }
        Screened { outcome: learned.then_some(pulled_in), wild }
    }

    /// An expert gains leeway by being far out and right, and loses it by being far out and wrong.
    /// Says whether any was right.
    #[inline(always)]
    fn adjust_leeway<S: Simd>(
        &mut self,
        simd: S,
        centre: f64,
        fence: f64,
        view: &View,
        outcome: f64,
    ) -> bool {
        let mut foreseen = false;
        for chunk in self.leeway.chunks() {
            let (leeway, distance) = (self.leeway.get(simd, chunk), view.distance.get(simd, chunk));
            let far = distance.simd_gt(fence);
            let error = (view.middles().get(simd, chunk) - outcome).abs();
            let right = error.simd_lt((centre - outcome).abs() / 2.0);
            foreseen |= (far & right).any_true();
            let earned = distance.min(leeway * 2.0).min(LEEWAY.1).max(leeway);
            let plain = leeway.min(1.0);
            let set_aside = view.trust.get(simd, chunk).simd_eq(0.0);
            let lost = set_aside.select((plain * 0.5).max(LEEWAY.0), plain);
            let healed = (leeway * HEALING).min(1.0).max(leeway);
            let next = far.select(right.select(earned, lost), healed);
            let present = view.presence.get(simd, chunk).simd_gt(0.0);
            self.leeway.set(chunk, present.select(next, leeway));
        }
        foreseen
    }

    pub fn add_expert(&mut self) {
        self.leeway.push(1.0);
    }

    pub fn is_valid(&self, experts: usize) -> bool {
        self.leeway.is_finite(experts) && self.leeway.iter().all(|&leeway| leeway >= LEEWAY.0)
    }
}

/// The smaller of two forecasts, if the other is absurdly larger.
#[inline(always)]
fn plausible(one: f64, other: f64) -> Option<f64> {
    let (small, large) = if one.abs() < other.abs() { (one, other) } else { (other, one) };
    (small != 0.0 && large.abs() > ABSURD * small.abs()).then_some(small)
}
