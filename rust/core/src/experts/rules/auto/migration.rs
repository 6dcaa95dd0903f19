//! An `Auto` of format 1 as one of today's. Each thing that it had learned has a successor.

use super::bank::Members;
use super::guard::{BOLDNESS, Guard};
use super::members::{Record, Scope, Switching};
use super::memo::Memo;
use super::offset::{Ceiling, FEATURES, Offsets, Past, Proposal};
use super::unit::Unit;
use super::{Auto, Tuning};
use crate::Result;
use crate::decay::DecayingMean;
use crate::error::intact;
use crate::experts::rule::Round;
use crate::simd::*;
use crate::snapshot::{Count, format1};

const OLD_MEMBERS: usize = 7;
const OLD_BOLDNESS: f64 = 0.5;
/// For each of today's members, the old one most like it. Those were the average, the median, the
/// quick and slow records, pooled switching, and each series' record and switching.
const FORERUNNERS: [usize; WIDTH] = [0, 1, 0, 3, 2, 5, 4, 6];
/// For each of the old members, the one of today's that inherits its share.
const HEIRS: [usize; OLD_MEMBERS] = [2, 1, 4, 5, 6, 5, 7];
/// A component's old memo: the members, the bank, the guarded forecast, offset, unit and features.
const OLD_MEMO: usize = OLD_MEMBERS + 4 + FEATURES;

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

fn scope(old: &format1::Record, switching: &format1::Switching) -> Scope {
    let switching =
        Switching { active: vector(&switching.active), memory: vector(&switching.memory) };
    Scope { record: record(old), switching, turn: Count(0) }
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
fn shares(old: &format1::Potential) -> Members {
    let (floor, mut shares) = (old.largest_square.max(f64::MIN_POSITIVE), [0.0; WIDTH]);
    for ((regret, square), heir) in old.regrets.0.iter().zip(&old.squares.0).zip(HEIRS) {
        shares[heir] += regret.max(0.0) / (square + floor);
    }
    shares
}

fn offsets(old: &format1::Offsets) -> Offsets {
    let past = |past: &format1::Past| Past {
        errors: past.errors.each_ref().map(mean),
        unit: Unit { size: mean(&past.size).mean(), weight: past.size.weight },
    };
    let ceiling = |old: &format1::Ceiling| Ceiling {
        value: old.value,
        repeated: old.repeated,
        turn: Count(0),
    };
    Offsets {
        tasks: old.series.iter().map(past).collect(),
        equations: old.equations,
        evidence: old.evidence,
        coefficients: old.coefficients,
        ceiling: ceiling(&old.ceiling),
        floor: ceiling(&old.floor),
    }
}

impl Auto {
    /// The old model had one horizon, so what it pooled becomes that horizon's.
    pub fn from_format1(old: &format1::Auto) -> Result<Self> {
        let (bank, tuning) = (&old.bank, Tuning::default());
        let sizes = [&bank.over_members.regrets, &bank.over_members.squares].map(|v| v.0.len());
        intact(sizes == [OLD_MEMBERS; 2], "weights")?;
        let mut new = Self::new(tuning, &bank.prior.0);
        new.bank.quick = record(&bank.quick_record);
        new.bank.horizons = vec![scope(&bank.slow_record, &bank.switching)];
        new.bank.series =
            bank.series.iter().map(|old| scope(&old.record, &old.switching)).collect();
        new.bank.losses = bank.series.iter().map(|old| root(&old.loss_unit)).collect();
        new.bank.gradients =
            [pooled(bank, |series| &series.pooled_unit), pooled(bank, |series| &series.own_unit)];

        new.shares.unit = pooled(bank, |series| &series.member_unit);
        new.shares.unit.size /= OLD_MEMBERS as f64;
        let turns = bank.slow_record.typical.weight.min(100.0);
        new.shares.inherit(shares(&bank.over_members), turns, tuning.haste);

        new.offsets = offsets(&old.offsets);
        // The bank's error stands in for the crowd's, which was not kept.
        new.screen.errors = new.offsets.tasks.iter().map(|past| past.unit).collect();
        let last = |past: &format1::Past| {
            if past.size.weight > 0.0 { past.last_outcome } else { f64::NAN }
        };
        new.screen.last_outcomes = old.offsets.series.iter().map(last).collect();

        // The same evidence moves today's prior as far as it had moved the old one.
        let behind = old.guard.behind.map(|behind| behind * OLD_BOLDNESS / BOLDNESS);
        new.guard = Guard::resumed(tuning.caution, behind, old.guard.gap);
        Ok(new)
    }

    /// Puts what an old model issued for `round` into the memo that this one has just written.
    pub fn renew_memo(round: &Round, old: &[f64], new: &mut [f64]) -> Result<()> {
        let mut memo = Memo::over(round, new);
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
