//! The default rule. docs/methods/auto.md gives its formulas and constants.
//!
//! Five stages, each judged on the forecasts that it really issued:
//! 1. a screen sets wild forecasts aside, and pulls wild outcomes in;
//! 2. a bank of members weights the experts, and its shares weight the members;
//! 3. a correction is proposed: an offset for a point, and widening for quantiles;
//! 4. a challenger that is made in another way moves the bank, as far as it has earned;
//! 5. a guard weights the plain average, the bank, and the bank with its correction.

mod bank;
mod challenger;
mod grades;
mod guard;
mod leader;
mod learning;
mod leeway;
mod lesson;
mod levels;
mod members;
mod memo;
mod migration;
mod offset;
mod outliers;
mod pending_update;
mod range;
mod screen;
mod shares;
mod simplex;
mod unit;
mod view;
mod weightings;

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::cell::Cell;
use crate::experts::loss::Loss;
use crate::experts::order::Ranked;
use crate::experts::rule::{Feedback, Round, Rule, Scratch, admit};
use crate::notes::note;
use crate::simd::*;
use crate::snapshot::{Count, packed};
use bank::Bank;
use challenger::Challenger;
use guard::Guard;
use levels::KnownLevels;
use memo::AVERAGE;
use memo::{Issued, Memo, Tail};
use offset::Offsets;
pub(crate) use pending_update::{FrozenRule, PendingUpdate};
use screen::Screen;
use shares::Shares;
pub(crate) use view::View;
use weightings::Weightings;

/// It takes this many experts to have a middle to trim to, or a disagreement to widen by.
const CROWD: usize = 3;
/// What a series or a task keeps of its past at every step.
const KEEP_LOCAL: f64 = 0.95;

/// The constants that matter most, the same for all data. They are saved with a model, and are
/// settable only so that `benches/compare/auto_constants.py` can choose them.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Tuning {
    /// The distance from the crowd at which trust starts to fall.
    #[serde(alias = "fence")]
    threshold: f64,
    /// Every record starts with this many rows at the median's typical loss.
    #[serde(alias = "doubt")]
    prior_rows: f64,
    /// The switching members' rate.
    eta: f64,
    /// The shares' rate.
    #[serde(alias = "haste")]
    share_rate: f64,
    /// The ridge penalty on the offset's coefficients.
    penalty: f64,
    /// The variance that widening adds, over that of the experts' middles.
    widening: f64,
    /// The guard's prior on the plain average.
    caution: f64,
    /// One bit for each member that is left out.
    dropped: u8,
}

impl Default for Tuning {
    fn default() -> Self {
        Self {
            threshold: 3.0,
            prior_rows: 5.0,
            eta: 0.2,
            share_rate: 0.5,
            penalty: 25.0,
            widening: 2.0,
            caution: 0.1,
            dropped: 0,
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Auto {
    tuning: Tuning,
    prior: Vector,
    screen: Screen,
    bank: Bank,
    shares: Shares,
    offsets: Offsets,
    #[serde(default)]
    challenger: Challenger,
    guard: Guard,
    /// The minibatches that have been learned.
    #[serde(alias = "turns")]
    minibatches: Count,
    /// The mean lag of this minibatch's rows, as far as it is summed; 0 between minibatches.
    #[serde(with = "packed::one")]
    lag: f64,
    #[serde(skip)]
    levels: KnownLevels,
}

/// Working space for forecasting.
#[derive(Default)]
struct Work<C> {
    view: View<C>,
    ranked: [Ranked<C>; 2],
    weightings: Weightings<C>,
    /// The leader's weights.
    leading: Padded<C>,
    quantiles: Vec<f64>,
    /// What follows the memo's tail.
    notes: Vec<f64>,
}

impl Auto {
    pub fn new(tuning: Tuning, prior: &[f64]) -> Self {
        Self {
            tuning,
            prior: prior.into(),
            screen: Screen::new(prior.len()),
            bank: Bank::new(prior.len()),
            shares: Shares::new(&tuning),
            offsets: Offsets::default(),
            challenger: Challenger::default(),
            guard: Guard::new(tuning.caution),
            minibatches: Count(0),
            lag: 0.0,
            levels: KnownLevels::default(),
        }
    }

    pub fn frozen_rule(&self, loss: &Loss) -> FrozenRule {
        FrozenRule {
            loss: loss.clone(),
            levels: self.levels.of(loss).cloned(),
            prior: self.prior.clone(),
            leeway: self.screen.leeway.clone(),
            threshold: self.tuning.threshold,
            on_corrected: self.guard.weights()[2],
        }
    }

    /// Whether any one expert that is fully awake is enough for a forecast.
    pub fn hears_everyone(&self) -> bool {
        self.prior.iter().all(|&prior| prior >= f64::MIN_POSITIVE)
    }

    /// Roughly whether it takes less than so many bytes of memory.
    pub fn is_smaller_than(&self, bytes: usize) -> bool {
        let series = 4 * size_of_val(self.prior.padded()) + size_of::<members::Scope>();
        let task = size_of::<offset::Past>() + 3 * size_of::<unit::Unit>();
        let left =
            bytes.checked_sub(self.bank.series.len() * series + self.screen.errors.len() * task);
        left.is_some_and(|left| self.offsets.seasons.bytes() < left)
    }

    #[simd]
    pub fn prefetch<S: Simd>(&self, simd: S, cells: impl Iterator<Item = Cell>) {
        prefetch(simd, std::slice::from_ref(self));
        prefetch(simd, &self.screen.leeway.standing);
        self.bank.prefetch(simd, cells);
    }

    /// [`Rule::weights`], in its working space.
    #[simd]
    fn forecast<S: Simd, C: Storage>(
        &self,
        simd: S,
        round: &Round,
        work: &mut Work<C>,
        scratch: &mut Scratch,
        weights: &mut Vector,
    ) -> Option<f64> {
        let round = &round.for_storage::<C>();
        let (Work { view, ranked, weightings, leading, .. }, levels) =
            (&mut *work, self.levels.of(round.loss));
        if !view.begin(simd, &self.prior, round, levels) {
            return None;
        }
        let mut memo = Memo::blank(round, &mut scratch.memo);
        memo.head.minibatch = self.minibatches.0 as f64;
        let survey = self.screen.survey(simd, round, levels, view, ranked, memo.marks);
        let (threshold, alarms) = (self.tuning.threshold, survey.alarms);
        memo.head.outlook = survey.outlook;
        self.screen.leeway.judge(simd, (memo.marks, alarms.zero), round.context, threshold, view);
        if survey.is_eventful(view) {
            let present = view.present.iter().map(|&expert| expert as usize);
            scratch.set_aside.extend(present.filter(|&expert| view.trust[expert] == 0.0));
            let wild = &mut scratch.wild_experts;
            self.screen.list_wild((round.context, &survey), memo.marks, view, wild);
        }

        let [on_average, on_bank, on_corrected] = self.guard.weights();
        let (shares, bold) = (self.shares.get(), on_bank + on_corrected);
        let tail = Tail { share: self.challenger.share.get(), bold, alarms };
        weightings.play(simd, round, view, self.bank.known(round), &self.tuning);
        let weighed = !(scratch.weights_unwanted && round.loss.is_point());
        weightings.forecast(simd, (round, view), &mut ranked[0], weighed, memo.issued);
        let led = self.challenger.leader.lead(simd, round, view, leading);
        if weighed {
            // What the leader's experts are given is taken from the bank.
            let mut overall = shares.map(|share| share * bold * (1.0 - tail.share * led));
            overall[AVERAGE] = on_average;
            weightings.weigh(simd, view, (&overall, memo.issued.len()), weights);
            if tail.share * led > 0.0 && view.counted > 1 {
                weightings.hand_over(simd, (leading, led), bold * tail.share, weights);
            }
        }
        for issued in memo.issued.iter_mut() {
            let average = issued.members[AVERAGE];
            let changes = issued.members.iter().zip(shares);
            issued.bank =
                average + changes.map(|(x, share)| x * share - average * share).sum::<f64>();
            issued.set_challenge(0.0);
        }
        if led > 0.0 {
            Challenger::follow(simd, leading, view, &mut memo.issued[0]);
        }

        self.correct(simd, round, work, &mut memo);
        for issued in memo.issued.iter_mut() {
            let average = issued.members[AVERAGE];
            let mean = average + (bold * issued.challenged(tail.share) - bold * average);
            issued.guarded = mean + on_corrected * issued.correction;
            if levels.is_some() {
                scratch.forecast.push(issued.guarded);
            } else if round.loss.is_point() {
                scratch.mean = Some(mean);
            }
        }
        let offset = on_corrected * memo.issued[0].correction;
        note(&mut scratch.memo, tail);
        scratch.memo.append(&mut work.notes);
        Some(offset)
    }

    /// Sets the correction to the bank's forecast, and the challenge to a set of quantiles.
    #[inline(always)]
    fn correct<S: Simd, C: Storage>(
        &self,
        simd: S,
        round: &Round,
        work: &mut Work<C>,
        memo: &mut Memo,
    ) {
        let Work { view, weightings, quantiles, notes, .. } = work;
        if let Some(proposal) = &mut memo.proposal {
            let (issued, outlook) = (&mut memo.issued[0], memo.head.outlook);
            let season = self.offsets.season(round, outlook.unit);
            let bank = issued.challenged(self.challenger.share.get());
            let forecast = (bank, season.map_or(0.0, |season| season.taken));
            (issued.correction, **proposal) = self.offsets.propose(round, forecast, outlook.last);
            season.into_iter().for_each(|season| note(notes, season));
        } else if let Some(levels) = self.levels.of(round.loss) {
            sort_average(memo.issued, quantiles);
            if view.counted >= CROWD {
                let variance = self.tuning.widening * weightings.disagreement(simd, view);
                let middle = levels.middle(|level| memo.issued[level].bank);
                for (level, issued) in memo.issued.iter_mut().enumerate() {
                    issued.correction = levels.widening(level, issued.bank - middle, variance);
                }
            }
            let [_, on_bank, on_corrected] = self.guard.weights();
            let issued = (&mut *memo.issued, on_corrected / (on_bank + on_corrected).max(1e-300));
            self.challenger.calibrate(simd, (round, view, levels), issued, (quantiles, notes));
        }
    }
}

/// The guarantee is against the average as it would be issued, with its quantiles in order.
#[inline(always)]
fn sort_average(issued: &mut [Issued], sorted: &mut Vec<f64>) {
    if !issued.is_sorted_by_key(|issued| issued.members[AVERAGE]) {
        sorted.clear();
        sorted.extend(issued.iter().map(|issued| issued.members[AVERAGE]));
        sorted.sort_unstable_by(f64::total_cmp);
        issued.iter_mut().zip(sorted).for_each(|(issued, value)| issued.members[AVERAGE] = *value);
    }
}

impl Rule for Auto {
    #[inline(always)]
    fn weights<S: Simd>(
        &self,
        simd: S,
        round: &Round,
        scratch: &mut Scratch,
        weights: &mut Vector,
    ) -> Result<Option<f64>> {
        with_storage!(round.usual_size(), C => {
            let mut work = scratch.forecasting.take::<Work<C>>();
            let offset = self.forecast(simd, round, &mut work, scratch, weights);
            scratch.forecasting.put_back(work);
Ok(offset) })
    }

    #[inline(always)]
    fn learn<S: Simd>(
        &mut self,
        simd: S,
        round: &Round,
        feedback: &Feedback,
        scratch: &mut Scratch,
    ) -> Result<f64> {
        self.learn_studied(simd, round, feedback, None, scratch).map(|()| 0.0)
    }

    fn add_expert(&mut self) {
        admit(&mut self.prior);
        self.screen.leeway.add_expert();
        self.bank.add_expert();
    }

    fn is_valid(&self, experts: usize) -> bool {
        self.prior.is_finite(experts)
            && self.screen.leeway.is_valid(experts)
            && self.bank.is_valid(experts)
            && self.challenger.leader.is_valid(experts)
    }

    fn regret_bound(&self) -> Option<f64> {
        Some(self.guard.regret_bound())
    }
}
