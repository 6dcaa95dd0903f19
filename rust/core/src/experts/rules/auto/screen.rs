//! Tells wild forecasts and outcomes from the rest.
//!
//! A forecast's distance from the crowd is measured in units of the crowd's spread plus its typical
//! error. So an expert that is always apart and right is never far: the crowd errs by as much.

use serde::{Deserialize, Serialize};

use super::leeway::Leeway;
use super::levels::Levels;
use super::unit::Unit;
use super::view::{Mark, View, WILD};
use super::{KEEP_LOCAL, grown};
use crate::experts::loss::ROUNDING;
use crate::experts::order::Ranked;
use crate::experts::rule::Round;
use crate::simd::*;
use crate::snapshot::packed;

/// An outcome this many units out is set aside. Real prices do spike by ten.
const WILD_OUTCOME: f64 = 20.0;
/// After this many such rows on end, it is the world that has changed.
const PATIENCE: u32 = 100;
/// Of two experts without a past, one is wild only if it is this many times the other.
const ABSURD: f64 = 1e6;

/// What the screen knew of outcomes when a row was issued.
#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Outlook {
    /// The series' last outcome, or NaN.
    pub last: f64,
    /// The first mark's unit, without the allowance for a short past.
    pub unit: f64,
}

/// An outcome, made safe to learn from.
pub struct Screened {
    /// `None` if the row is not to be learned.
    pub outcome: Option<f64>,
    pub wild: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Screen {
    pub leeway: Leeway,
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

impl Screen {
    pub fn new(experts: usize) -> Self {
        let (errors, streaks, last_outcomes) = Default::default();
        Self { leeway: Leeway::new(experts), errors, streaks, last_outcomes }
    }

    /// Finds the crowd on as many features as there are `marks`. The last is left ranked.
    #[inline(always)]
    pub fn survey<S: Simd>(
        &self,
        simd: S,
        round: &Round,
        levels: Option<&Levels>,
        view: &View,
        [ranked, folded]: &mut [Ranked; 2],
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
            folded.fold(simd, ranked, mark.centre);
            mark.unit = folded.median(simd);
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

    /// Learns from the outcome of a row that [`Leeway::judge`] has just seen.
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
        let foreseen = self.leeway.adjust(simd, mark.centre, fence, view, outcome);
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
}

/// The smaller of two forecasts, if the other is absurdly larger.
#[inline(always)]
fn plausible(one: f64, other: f64) -> Option<f64> {
    let (small, large) = if one.abs() < other.abs() { (one, other) } else { (other, one) };
    (small != 0.0 && large.abs() > ABSURD * small.abs()).then_some(small)
}
