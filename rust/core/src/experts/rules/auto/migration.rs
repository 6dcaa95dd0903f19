//! An `Auto` of an earlier release as one of today's. Each thing that it had learned has a
//! successor.

use super::guard::{BOLDNESS, Guard};
use super::members::{Record, Scope, Switching};
use super::memo::Memo;
use super::memo::Proposal;
use super::offset::{Ceiling, Offsets, Past};
use super::unit::Unit;
use super::{Auto, Tuning};
use crate::Result;
use crate::decay::DecayingMean;
use crate::error::intact;
use crate::experts::rule::Round;
use crate::simd::*;
use crate::snapshot::{Count, format1};

const OLD_MEMBERS: usize = 7;
const OLD_FEATURES: usize = 5;
const OLD_BOLDNESS: f64 = 0.5;
/// For each of today's members, the old one most like it. Those were the average, the median, the
/// quick and slow records, pooled switching, and each series' record and switching.
const FORERUNNERS: [usize; WIDTH] = [0, 1, 0, 3, 2, 5, 4, 6];
const OLD_SHARPNESS: i32 = 9;
/// A component's old memo: the members, the bank, the guarded forecast, offset, unit and features.
const OLD_MEMO: usize = OLD_MEMBERS + 4 + OLD_FEATURES;

fn vector(old: &format1::Vector) -> Vector {
    old.0[..].into()
}

fn mean(old: &format1::DecayingMean) -> DecayingMean {
    DecayingMean::from_parts(old.sum, old.weight)
}

/// Old units were kept as mean squares.
fn root(old: &format1::DecayingMean) -> Unit {
    Unit { size: mean(old).mean().sqrt(), weight: old.weight }
}

fn record(old: &format1::Record) -> Record {
    Record { own: vector(&old.own), peers: vector(&old.peers) }
}

/// The weights, relative to the prior, that an old record member gave.
fn by_record(old: &format1::Record) -> Vec<f64> {
    let start = 3.0 * mean(&old.typical).mean() + 1e-50;
    let ratio = |(peers, own): (&f64, &f64)| ((peers + start) / (own + start)).clamp(1e-5, 1e5);
    old.peers.0.iter().zip(&old.own.0).map(ratio).map(|ratio| ratio.powi(OLD_SHARPNESS)).collect()
}

/// Old records were members in their own right. So the switching weights take over the mix of
/// those and of the old switching weights, each given with its share.
fn scope(
    prior: &[f64],
    kept: &format1::Record,
    (switching, share): (&format1::Switching, f64),
    records: &[(&format1::Record, f64)],
) -> Scope {
    let total = share + records.iter().map(|(_, share)| share).sum::<f64>();
    let mixed = |own: &format1::Vector| {
        let mut sum = vec![0.0; own.0.len()];
        let others = records.iter().map(|&(record, share)| (by_record(record), share));
        for (weights, share) in others.chain([(own.0.clone(), share)]) {
            let mass: f64 = weights.iter().zip(prior).map(|(weight, prior)| weight * prior).sum();
            for (sum, weight) in sum.iter_mut().zip(weights) {
                *sum += share / total * weight / mass;
            }
        }
        if total > 0.0 { sum.into() } else { vector(own) }
    };
    let switching =
        Switching { active: mixed(&switching.active), memory: mixed(&switching.memory) };
    Scope { record: record(kept), switching, minibatch: Count(0) }
}

/// The series' mean squares of one quantity, pooled in units of their typical losses.
fn pooled(bank: &format1::Bank, of: fn(&format1::Series) -> &format1::DecayingMean) -> Unit {
    let mut unit = Unit::default();
    for series in &bank.series {
        let square = mean(of(series)).mean() / mean(&series.loss_unit).mean();
        if square.is_finite() {
            unit.standardise(square);
        }
    }
    unit
}

/// MLpol's weights, or none if it had not yet left the average.
fn shares(old: &format1::Potential) -> Result<[f64; OLD_MEMBERS]> {
    let (regrets, squares) = (&old.regrets.0, &old.squares.0);
    intact(regrets.len() == OLD_MEMBERS && squares.len() == OLD_MEMBERS, "weights")?;
    let floor = old.largest_square.max(f64::MIN_POSITIVE);
    Ok(std::array::from_fn(|member| regrets[member].max(0.0) / (squares[member] + floor)))
}

fn offsets(old: &format1::Offsets) -> Offsets {
    let past = |past: &format1::Past| Past {
        errors: past.errors.each_ref().map(mean),
        unit: Unit { size: mean(&past.size).mean(), weight: past.size.weight },
    };
    let ceiling = |old: &format1::Ceiling| Ceiling {
        value: old.value,
        repeated: old.repeated,
        minibatch: Count(0),
    };
    Offsets {
        tasks: old.series.iter().map(past).collect(),
        equations: old.equations,
        evidence: old.evidence,
        coefficients: old.coefficients,
        ceiling: ceiling(&old.ceiling),
        floor: ceiling(&old.floor),
        ..Offsets::default()
    }
}

impl Auto {
    /// The old model had one horizon, so what it pooled becomes that horizon's.
    pub fn from_format1(old: &format1::Auto) -> Result<Self> {
        let (bank, tuning) = (&old.bank, Tuning::default());
        let [average, median, quick, slow, switching, own_record, own_switching] =
            shares(&bank.over_members)?;
        let prior = &bank.prior.0;
        let mut new = Self::new(tuning, prior);
        new.bank.quick = record(&bank.quick_record);
        let records = [(&bank.quick_record, quick), (&bank.slow_record, slow)];
        new.bank.horizons =
            vec![scope(prior, &bank.slow_record, (&bank.switching, switching), &records)];
        let own = |old: &format1::Series| {
            scope(prior, &old.record, (&old.switching, own_switching), &[(&old.record, own_record)])
        };
        new.bank.series = bank.series.iter().map(own).collect();
        new.bank.losses = bank.series.iter().map(|old| root(&old.loss_unit)).collect();
        new.bank.gradients =
            [pooled(bank, |series| &series.pooled_unit), pooled(bank, |series| &series.own_unit)];

        new.shares.unit = pooled(bank, |series| &series.member_unit);
        new.shares.unit.size /= OLD_MEMBERS as f64;
        let minibatches = bank.slow_record.typical.weight.min(100.0);
        let (shared, own) = (quick + slow + switching, own_record + own_switching);
        new.shares.inherit(
            [0.0, 0.0, median + average, 0.0, 0.0, 0.0, shared, own],
            minibatches,
            tuning.share_rate,
        );

        new.offsets = offsets(&old.offsets);
        // The bank's error stands in for the crowd's, which was not kept.
        new.screen.errors = new.offsets.tasks.iter().map(|past| past.unit).collect();
        let last = |past: &format1::Past| {
            if past.size.weight > 0.0 { past.last_outcome } else { f64::NAN }
        };
        new.screen.last_outcomes = old.offsets.series.iter().map(last).collect();
        new.inherit_screen();

        // The guard keeps its prior and, under today's lower rate, its weights.
        let behind = old.guard.behind.map(|behind| behind * OLD_BOLDNESS / BOLDNESS);
        new.guard = Guard::resumed(old.guard.prior[0], behind, old.guard.gap);
        Ok(new)
    }

    /// For one of format 2, which may lack the records of outliers and have more members.
    pub fn renew(&mut self) {
        if self.screen.leeway.is_old() {
            self.inherit_screen();
        }
        self.shares.renew(&self.tuning);
    }

    /// Of the outcomes' ranges, only whether they stopped at 0 was kept, and not by series.
    fn inherit_screen(&mut self) {
        self.screen.inherit(self.tuning.threshold, self.offsets.floor.value == Some(0.0));
    }

    /// Puts what an old model issued for `round` into the memo that this one has just written.
    pub fn renew_memo(round: &Round, old: &[f64], new: &mut Vec<f64>) -> Result<()> {
        let mut memo = Memo::sized(round, new);
        intact(old.len() == OLD_MEMO * memo.issued.len(), "waiting row")?;
        for (issued, old) in memo.issued.iter_mut().zip(old.as_chunks::<OLD_MEMO>().0) {
            let [.., bank, guarded, offset, unit, quick, medium, slow, step, _] = *old;
            issued.members = FORERUNNERS.map(|member| old[member]);
            (issued.bank, issued.guarded, issued.correction) = (bank, guarded, offset);
            if let Some(proposal) = &mut memo.proposal {
                **proposal = Proposal { unit, features: [quick, medium, slow, step] };
            }
        }
        Ok(())
    }
}
