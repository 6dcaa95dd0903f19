//! The default rule. docs/auto.md gives the design, its constants and its guarantee.
//!
//! Four stages, each judged on the forecasts that it really issued:
//! 1. a screen sets wild forecasts aside, and pulls wild outcomes in;
//! 2. a bank of members weights the experts, and its shares weight the members;
//! 3. a correction is proposed: an offset for a point, and widening for quantiles;
//! 4. a guard weights the plain average, the bank, and the bank with its correction.

mod bank;
mod guard;
mod learning;
mod levels;
mod members;
mod memo;
mod migration;
mod offset;
mod screen;
mod shares;
mod unit;

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::experts::loss::Loss;
use crate::experts::order::Ranked;
use crate::experts::rule::{Feedback, Round, Rule, Scratch, admit};
use crate::simd::*;
use crate::snapshot::{Count, packed};
use bank::{AVERAGE, Bank};
use guard::Guard;
use levels::Levels;
use memo::{Issued, Memo};
use offset::Offsets;
use screen::{Screen, View};
use shares::Shares;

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
    fence: f64,
    /// Every record starts with this many rows at the median's typical loss.
    doubt: f64,
    /// The switching members' rate.
    eta: f64,
    /// The shares' rate.
    haste: f64,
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
            fence: 3.0,
            doubt: 5.0,
            eta: 0.2,
            haste: 0.5,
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
    guard: Guard,
    /// The turns that have been learned.
    turns: Count,
    /// The mean lag of this turn's rows, as far as it is summed; 0 between turns.
    #[serde(with = "packed::one")]
    lag: f64,
    #[serde(skip)]
    work: Work,
}

#[derive(Clone, Default)]
struct Work {
    levels: Option<Levels>,
    view: View,
    ranked: Ranked,
    forecast: Vec<f64>,
    average: Vec<f64>,
}

/// `items[index]`, after any that are missing have been made.
#[inline(always)]
fn grown<T>(items: &mut Vec<T>, index: usize, new: impl FnMut() -> T) -> &mut T {
    if index >= items.len() {
        items.resize_with(index + 1, new);
    }
    &mut items[index]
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
            guard: Guard::new(tuning.caution),
            turns: Count(0),
            lag: 0.0,
            work: Work::default(),
        }
    }

    /// Readies the working space for a row, and says whether anyone with weight is awake.
    #[inline(always)]
    fn begin<S: Simd>(&mut self, simd: S, round: &Round) -> bool {
        let Work { levels, view, .. } = &mut self.work;
        if let (Loss::Quantiles(wanted), None) = (round.loss, &levels) {
            *levels = Some(Levels::new(wanted));
        }
        view.begin(simd, &self.prior, round, levels.as_ref())
    }

    /// Sets what the bank's forecast is to be corrected by.
    #[inline(always)]
    fn correct<S: Simd>(&self, simd: S, round: &Round, memo: &mut Memo) {
        let Work { levels, view, .. } = &self.work;
        if let Some(proposal) = &mut memo.proposal {
            let issued = &mut memo.issued[0];
            (issued.correction, **proposal) =
                self.offsets.propose(round, issued.bank, memo.head.outlook.last);
        } else if let Some(levels) = levels.as_ref().filter(|_| view.counted >= CROWD) {
            let variance = self.tuning.widening * self.bank.disagreement(simd, view);
            let middle = levels.middle(|level| memo.issued[level].bank);
            for (level, issued) in memo.issued.iter_mut().enumerate() {
                issued.correction = levels.widening(level, issued.bank - middle, variance);
            }
        }
    }
}

impl Rule for Auto {
    #[simd]
    fn weights<S: Simd>(
        &mut self,
        simd: S,
        round: &Round,
        scratch: &mut Scratch,
        weights: &mut Vector,
    ) -> Result<Option<f64>> {
        if !self.begin(simd, round) {
            return Ok(None);
        }
        let Work { levels, view, ranked, .. } = &mut self.work;
        let mut memo = Memo::blank(round, &mut scratch.memo);
        memo.head.turn = self.turns.0 as f64;
        memo.head.outlook =
            self.screen.survey(simd, round, levels.as_ref(), view, ranked, memo.marks);
        self.screen.judge(simd, memo.marks, self.tuning.fence, view);
        if view.counted < view.present.len() {
            let present = view.present.iter().map(|&expert| expert as usize);
            scratch.wild_experts.extend(present.filter(|&expert| view.trust[expert] == 0.0));
        }

        let [on_average, on_bank, on_corrected] = self.guard.weights();
        let shares = self.shares.get();
        let mut overall = shares.map(|share| share * (on_bank + on_corrected));
        overall[AVERAGE] = on_average;
        self.bank.play(simd, round, view, &self.tuning);
        self.bank.forecast(simd, round, view, ranked, (&overall, weights), memo.issued);
        for issued in memo.issued.iter_mut() {
            let average = issued.members[AVERAGE];
            let changes = issued.members.iter().zip(shares);
            issued.bank =
                average + changes.map(|(x, share)| x * share - average * share).sum::<f64>();
        }

        self.correct(simd, round, &mut memo);
        for issued in memo.issued.iter_mut() {
            let (average, bold) = (issued.members[AVERAGE], on_bank + on_corrected);
            issued.guarded =
                average + (bold * issued.bank - bold * average) + on_corrected * issued.correction;
        }
        if self.work.levels.is_some() {
            scratch.forecast.extend(memo.issued.iter().map(|issued: &Issued| issued.guarded));
        }
        Ok(Some(on_corrected * memo.issued[0].correction))
    }

    #[simd]
    fn learn<S: Simd>(
        &mut self,
        simd: S,
        round: &Round,
        feedback: &Feedback,
        scratch: &mut Scratch,
    ) -> Result<f64> {
        if self.begin(simd, round) {
            scratch.wild_outcome |= self.learn_row(simd, round, feedback)?;
        }
        if feedback.turn.last {
            self.close_turn(simd);
        }
        Ok(0.0)
    }

    fn add_expert(&mut self) {
        admit(&mut self.prior);
        self.screen.add_expert();
        self.bank.add_expert();
    }

    fn is_valid(&self, experts: usize) -> bool {
        self.prior.is_finite(experts)
            && self.screen.is_valid(experts)
            && self.bank.is_valid(experts)
    }

    fn regret_bound(&self) -> Option<f64> {
        Some(self.guard.regret_bound())
    }
}
