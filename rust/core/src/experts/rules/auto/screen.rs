//! Tells wild forecasts and outcomes from the rest.
//!
//! A forecast's distance from the crowd is measured in units of the crowd's spread plus its typical
//! error. So an expert that is always apart and right is never far: the crowd errs by as much.
//!
//! Much that is set aside is merely poor. What is *wild* is also unlike anything of late, and that
//! one judgement is what results count and alerts report.

use serde::{Deserialize, Serialize};

use super::KEEP_LOCAL;
use super::leeway::{Leeway, has_unit};
use super::levels::Levels;
use super::outliers::share_of_jump;
use super::range::{Range, SHRINKAGE, Usual};
use super::unit::Unit;
use super::view::{Far, HUGE, Mark, View, WILD};
use crate::cell::{Minibatch, grown};
use crate::decay::DecayingMean;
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
/// A task knows what is usual once its typical error has this weight, from six errors.
const SETTLED: f64 = 5.0;

/// What the screen knew of outcomes when a row was issued.
#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Outlook {
    /// The series' last outcome, or NaN.
    pub last: f64,
    /// The first mark's unit, without the allowance for a short past.
    pub unit: f64,
}

impl Outlook {
    /// Those of the trusted forecasts and the last outcome. `min` and `max` pass over a NaN.
    #[inline(always)]
    fn ends(&self, view: &View<impl Storage>) -> (f64, f64) {
        (view.range.0.min(self.last), view.range.1.max(self.last))
    }
}

/// What it made of the range of the series' outcomes.
#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Alarms {
    /// A value of a smaller size has collapsed to 0.
    pub zero: f64,
    /// If the crowd was astray, the step to it from the last outcome, and that step's length in
    /// sizes of the series.
    jump: f64,
    length: f64,
}

/// Where the crowd stands in one row.
#[derive(Clone, Copy)]
pub struct Survey {
    pub outlook: Outlook,
    pub alarms: Alarms,
    usual: Option<Usual>,
    /// Whether half or more of the experts are astray.
    broken: bool,
}

/// What a row was issued with.
pub type Seen = (Mark, Outlook, Alarms);

pub struct Verdict {
    foreseen: bool,
    collapsed: bool,
    set_aside: bool,
    pub wild: bool,
    /// From all the trusted forecasts and the last outcome.
    distance: f64,
}

/// An outcome, made safe to learn from.
pub struct Screened {
    /// `None` if the row is not to be learned.
    pub outcome: Option<f64>,
    pub set_aside: bool,
    pub wild: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Screen {
    #[serde(flatten)]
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
    #[serde(default, with = "packed")]
    ranges: Vec<Range>,
    /// The largest size of an outcome in any series, which shrinks as they do.
    #[serde(default)]
    largest: f64,
    /// The share of the outcomes in all series that are 0.
    #[serde(default)]
    zeros: DecayingMean,
}

/// Sets each mark to the median of `voters` and their median distance from it.
#[inline(always)]
fn locate<S: Simd, C: Storage>(
    simd: S,
    (view, voters): (&View<C>, &[u32]),
    last: Option<f64>,
    [ranked, folded]: &mut [Ranked<C>; 2],
    marks: &mut [Mark],
) {
    for (mark, values) in marks.iter_mut().zip(&view.outline) {
        // The last outcome breaks the tie in an even crowd, which gives two experts a majority.
        let voter = match *voters {
            [one, other] if last.is_none() => {
                plausible(values[one as usize], values[other as usize])
            }
            _ => last,
        };
        ranked.gather(simd, values, voters);
        mark.centre = ranked.median(simd, voter);
        folded.fold(simd, ranked, mark.centre);
        mark.unit = folded.median(simd, voter.map(|voter| (voter - mark.centre).abs()));
    }
}

/// The experts that are not astray, if they are half of all or fewer.
#[inline(always)]
fn sound_minority(
    view: &View<impl Storage>,
    usual: Usual,
    Mark { centre, unit }: Mark,
) -> Option<Vec<u32>> {
    // This spares nearly all rows the look at each expert.
    if !(usual.is_astray(centre - unit)
        || usual.is_astray(centre)
        || usual.is_astray(centre + unit))
    {
        return None;
    }
    let sound = |expert: &u32| !usual.is_astray(view.middles()[*expert as usize]);
    let sound: Vec<u32> = view.present.iter().copied().filter(sound).collect();
    (2 * sound.len() <= view.present.len()).then_some(sound)
}

impl Screen {
    pub fn new(experts: usize) -> Self {
        let (errors, streaks, last_outcomes, ranges, largest, zeros) = Default::default();
        Self {
            leeway: Leeway::new(experts),
            errors,
            streaks,
            last_outcomes,
            ranges,
            largest,
            zeros,
        }
    }

    /// For a model that kept no more of the outcomes than the last, and whether any was 0.
    pub fn inherit(&mut self, threshold: f64, zeros: bool) {
        self.leeway.inherit(threshold);
        let mut range = Range::EMPTY;
        if zeros {
            range.take_in_zero();
        }
        self.ranges = vec![range; self.last_outcomes.len()];
        self.largest = self.last_outcomes.iter().fold(0.0, |largest, last| last.abs().max(largest));
    }

    #[inline(always)]
    fn usual(&self, round: &Round, last: f64) -> Option<Usual> {
        let errors = self.errors.get(round.task).filter(|errors| errors.weight >= SETTLED)?;
        let range = self.ranges.get(round.series).unwrap_or(&Range::EMPTY);
        (!last.is_nan()).then(|| range.usual(last, errors.size, self.zeros.mean()))
    }

    /// Finds the crowd on as many features as there are `marks`. The last is left ranked.
    #[inline(always)]
    pub fn survey<S: Simd, C: Storage>(
        &self,
        simd: S,
        round: &Round,
        levels: Option<&Levels>,
        view: &View<C>,
        ranked: &mut [Ranked<C>; 2],
        marks: &mut [Mark],
    ) -> Survey {
        let last = self.last_outcomes.get(round.series).copied().unwrap_or(f64::NAN);
        let (usual, voter) = (self.usual(round, last), (!last.is_nan()).then_some(last));
        locate(simd, (view, &view.present), voter, ranked, marks);
        let (mut alarms, mut broken) = (Alarms::default(), false);
        if let (Some(usual), Some(&mark)) = (usual, marks.first()) {
            alarms.zero = usual.zero;
            if let Some(sound) = sound_minority(view, usual, mark) {
                broken = true;
                if usual.is_astray(mark.centre) {
                    alarms.jump = mark.centre - last;
                    alarms.length = alarms.jump.abs() / usual.size();
                    let crowd = &self.leeway.outliers(round.context).crowd;
                    broken = !crowd[usize::from(alarms.jump > 0.0)].vouches_for(alarms.length);
                }
                if broken && !sound.is_empty() {
                    locate(simd, (view, &sound), voter, ranked, marks);
                    ranked[0].gather(simd, view.middles(), &view.present);
                } else {
                    alarms.zero = 0.0;
                }
            }
        }
        let errors = self.errors.get(round.task).copied().unwrap_or_default();
        let width = levels.map_or(0.0, |levels| (marks[2].centre - marks[1].centre) / levels.span);
        let Mark { centre: middle, unit: spread } = marks.first().copied().unwrap_or_default();
        let typical = errors.size.max(width);
        for mark in marks {
            mark.unit += typical + (mark.centre - middle).abs();
            if errors.is_young() && width <= 0.0 {
                // The allowance need not exceed what any series has ever reached.
                let most = if self.largest > 0.0 { self.largest.max(mark.unit) } else { f64::MAX };
                mark.unit = (WILD * mark.unit).min(most).max(mark.centre.abs() / 2.0);
            }
            mark.unit = (mark.unit + ROUNDING * mark.centre.abs()).clamp(1e-300, f64::MAX);
        }
        Survey { outlook: Outlook { last, unit: spread + typical }, alarms, usual, broken }
    }

    /// Lists the wild forecasts of a row that [`Leeway::judge`] has just seen. They are all set
    /// aside, unless every expert is astray.
    pub fn list_wild(
        &self,
        (context, survey): (usize, &Survey),
        marks: &[Mark],
        view: &View<impl Storage>,
        wild: &mut Vec<usize>,
    ) {
        let (Survey { usual, broken, .. }, outliers) = (*survey, self.leeway.outliers(context));
        let astray = |expert: usize| {
            broken && usual.is_some_and(|usual| usual.is_astray(view.middles()[expert]))
        };
        let present = view.present.iter().map(|&expert| expert as usize);
        if present.clone().all(astray) {
            return wild.extend(present);
        }
        let is_wild = |&&Far { expert, alone, .. }: &&Far| {
            let mut features = marks.iter().zip(&view.outline).map(|(&mark, x)| (x[expert], mark));
            let unheard_of =
                || outliers.is_unheard_of(alone, outliers.expert(expert).farthest, WILD);
            astray(expert)
                || view.middles()[expert].abs() < survey.alarms.zero
                || features.any(|(value, mark)| {
                    let far =
                        (value - mark.centre).abs() > WILD * mark.unit && has_unit(mark, view);
                    far && self.is_wild(value, (mark, survey.outlook.last, usual), unheard_of)
                })
        };
        let set_aside = view.far.iter().filter(|far| view.trust[far.expert] == 0.0);
        wild.extend(set_aside.filter(is_wild).map(|far| far.expert));
    }

    /// For a value that is set aside.
    fn is_wild(
        &self,
        value: f64,
        (mark, last, usual): (Mark, f64, Option<Usual>),
        unheard_of: impl Fn() -> bool,
    ) -> bool {
        let opposite = usual.is_some_and(|usual| usual.is_opposite(value));
        if last == 0.0 {
            // Intermittent demand has next to no unit, and only other series tell what can come.
            let times = if opposite { 1.0 } else { WILD };
            return self.largest > 0.0 && value.abs() > times * self.largest;
        }
        let huge = mark.is_dwarfed_by(value)
            && usual.is_none_or(|usual| value.abs() > HUGE * usual.size());
        opposite || huge || (!usual.is_some_and(|usual| usual.is_like(value)) && unheard_of())
    }

    /// Judges the outcome of a row that [`Leeway::judge`] has just seen.
    #[inline(always)]
    pub fn verdict(
        &self,
        round: &Round,
        (mark, outlook, alarms): Seen,
        view: &View<impl Storage>,
        outcome: f64,
    ) -> Verdict {
        let (foreseen, (low, high)) =
            (Leeway::foresaw(mark.centre, view, outcome), outlook.ends(view));
        let gap = if has_unit(mark, view) && !foreseen {
            (outcome - high).max(low - outcome)
        } else {
            0.0
        };
        let collapsed = !foreseen && outcome.abs() < alarms.zero && low.max(-high) > alarms.zero;
        let set_aside = collapsed || gap > WILD_OUTCOME * mark.unit;
        // A trusted expert that expected a jump makes a larger one less of a surprise.
        let expected =
            if outcome > high { view.range.1 - mark.centre } else { mark.centre - view.range.0 };
        let distance = gap / mark.unit.max(expected / 2.0);
        let is_wild = || {
            let outliers = self.leeway.outliers(round.context);
            let unheard_of = || outliers.is_unheard_of(distance, outliers.outcomes, WILD_OUTCOME);
            self.is_wild(outcome, (mark, outlook.last, self.usual(round, outlook.last)), unheard_of)
        };
        let wild = collapsed || (set_aside && is_wild());
        Verdict { foreseen, collapsed, set_aside, wild, distance }
    }

    /// Learns from such an outcome.
    #[inline(always)]
    pub fn learn(
        &mut self,
        (round, minibatch): (&Round, Minibatch),
        seen @ (mark, outlook, alarms): Seen,
        view: &View<impl Storage>,
        outcome: f64,
    ) -> Screened {
        let Verdict { foreseen, collapsed, set_aside, wild, distance } =
            self.verdict(round, seen, view, outcome);
        // The outcome is as usual, so it was all the forecasts that were wild.
        let errors = grown(&mut self.errors, round.task, Unit::default);
        let astray = !errors.is_young()
            && !foreseen
            && (view.range.0 - outcome).max(outcome - view.range.1) > WILD_OUTCOME * errors.size
            && (outcome - outlook.last).abs() <= WILD_OUTCOME * errors.size;

        let streak = grown(&mut self.streaks, round.task, || 0);
        *streak = if set_aside || astray { streak.saturating_add(1) } else { 0 };
        let learned = !(1..=PATIENCE).contains(streak);
        let unit = if outlook.unit > view.noise { outlook.unit } else { mark.unit };
        let (low, high) = outlook.ends(view);
        let within = outcome.max(low - WILD * unit).min(high + WILD * unit);
        let pulled_in = if has_unit(mark, view) { within } else { outcome };
        let last = grown(&mut self.last_outcomes, round.series, || f64::NAN);
        let range = grown(&mut self.ranges, round.series, || Range::EMPTY);
        if learned || !set_aside {
            *last = pulled_in;
        }
        // Nothing screens a task's first outcomes, so they count only if the crowd agrees.
        let error = (outcome - mark.centre).abs();
        let proven = !errors.is_young() || outcome == 0.0 || error <= outcome.abs() / 2.0;
        if collapsed {
            range.take_in_zero();
        } else if proven && (learned || !wild) {
            let believed = if wild { pulled_in } else { outcome };
            range.see(believed, minibatch.alike[1]);
            self.zeros.add(f64::from(outcome == 0.0), 1.0 - 0.01 / minibatch.rows as f64);
            self.largest = self.largest.max(believed.abs());
        }
        if learned && error > view.noise {
            errors.see(error, KEEP_LOCAL, WILD);
        }

        let outliers = self.leeway.outliers_mut(round.context);
        outliers.taught = true;
        if distance > WILD_OUTCOME / 4.0 && outlook.last != 0.0 {
            outliers.outcomes.see(distance);
        }
        if !set_aside {
            if alarms.length > 0.0 {
                let share = share_of_jump(0.0, alarms.jump, outcome - outlook.last);
                outliers.crowd[usize::from(alarms.jump > 0.0)].see(share, [alarms.length; 2]);
            }
            self.leeway.learn(round.context, mark, outlook.last == 0.0, view, outcome);
        }
        Screened { outcome: learned.then_some(pulled_in), set_aside, wild }
    }

    /// The minibatch had this many rows.
    #[inline(always)]
    pub fn close_minibatch<S: Simd>(&mut self, simd: S, rows: usize) {
        self.leeway.close_minibatch(simd, rows, [WILD, WILD_OUTCOME]);
        self.largest *= 1.0 - SHRINKAGE;
    }
}

impl Survey {
    /// Whether any forecast can be wild.
    #[inline(always)]
    pub fn is_eventful(&self, view: &View<impl Storage>) -> bool {
        self.broken || view.counted < view.present.len()
    }
}

/// The smaller of two forecasts, if the other is absurdly larger.
#[inline(always)]
fn plausible(one: f64, other: f64) -> Option<f64> {
    let (small, large) = if one.abs() < other.abs() { (one, other) } else { (other, one) };
    (small != 0.0 && large.abs() > ABSURD * small.abs()).then_some(small)
}
