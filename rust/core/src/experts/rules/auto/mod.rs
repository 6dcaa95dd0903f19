//! The default rule. docs/auto.md gives the design, its guarantee and the evidence for it.
//!
//! Three stages, each judged on the forecasts that it really issued:
//! 1. a bank of members weights the experts, and MLpol weights the members;
//! 2. a small regression on past errors proposes an offset;
//! 3. a guard weights the plain average, the bank, and the bank with its offset.

mod bank;
mod guard;
mod members;
mod offset;

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::experts::rule::{Feedback, Round, Rule, Scratch};
use crate::simd::*;
use bank::{Bank, MEMBERS};
use guard::Guard;
use offset::{Offsets, Proposal};

/// The constants, the same for all data. They are saved with a model, and are settable only so
/// that `benches/compare/auto_constants.py` can choose them.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Tuning {
    /// The power of the loss ratio in the record members' weights.
    sharpness: u8,
    /// What the quick record members forget at each time; the slow one forgets a tenth of it.
    forgetting: f64,
    /// The pooled switching member's eta; each series' own has a fifth of it.
    eta: f64,
    share: f64,
    /// The ridge penalty on the offset's coefficients.
    penalty: f64,
    /// The guard's prior on the plain average.
    caution: f64,
    /// One bit for each member that is left out.
    dropped: u8,
}

impl Default for Tuning {
    fn default() -> Self {
        Self {
            sharpness: 9,
            forgetting: 0.1,
            eta: 1.0,
            share: 0.05,
            penalty: 25.0,
            caution: 0.6,
            dropped: 0,
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Auto {
    tuning: Tuning,
    bank: Bank,
    offsets: Offsets,
    guard: Guard,
}

/// What was issued for one component of one row. The memo is one of these for each component.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Issued {
    members: [f64; MEMBERS],
    bank: f64,
    guarded: f64,
    proposal: Proposal,
}

impl Issued {
    /// The forecasts that the guard chooses among.
    #[inline(always)]
    fn candidates(&self) -> [f64; guard::CANDIDATES] {
        [self.members[bank::AVERAGE], self.bank, self.bank + self.proposal.offset]
    }
}

impl Auto {
    pub fn new(tuning: Tuning, prior: &[f64]) -> Self {
        Self {
            tuning,
            bank: Bank::new(prior),
            offsets: Offsets::default(),
            guard: Guard::new(tuning.caution),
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
        let Some((members, mut shares)) = self.bank.play(simd, round, &self.tuning) else {
            return Ok(None);
        };
        let trust = self.guard.weights();
        scratch.memo.clear();
        let mut offset = 0.0;
        for component in round.forecasts.components {
            let mut issued: Issued = bytemuck::Zeroable::zeroed();
            for (member, weights) in members.iter().enumerate() {
                issued.members[member] = dot(simd, weights, component);
                issued.bank += shares[member] * issued.members[member];
            }
            if round.loss.is_point() {
                issued.proposal = self.offsets.propose(round, issued.bank);
                offset = trust[2] * issued.proposal.offset;
            }
            issued.guarded = issued
                .candidates()
                .iter()
                .zip(trust)
                .map(|(forecast, trust)| forecast * trust)
                .sum();
            scratch.memo.extend_from_slice(bytemuck::cast_slice(&[issued]));
        }
        shares.iter_mut().for_each(|share| *share *= trust[1] + trust[2]);
        shares[bank::AVERAGE] += trust[0];
        weights.combine(simd, members, &shares);
        Ok(Some(offset))
    }

    #[simd]
    fn learn<S: Simd>(
        &mut self,
        simd: S,
        round: &Round,
        feedback: &Feedback,
        _: &mut Scratch,
    ) -> Result<f64> {
        let issued: &[Issued] = bytemuck::try_cast_slice(feedback.memo).unwrap_or_default();
        crate::error::intact(issued.len() == round.forecasts.components.len(), "waiting row")?;
        self.bank.learn(
            simd,
            round,
            feedback,
            issued.iter().map(|issued| &issued.members),
            &self.tuning,
        );
        if round.loss.is_point() {
            self.offsets.learn(
                round,
                feedback,
                issued[0].bank,
                &issued[0].proposal,
                self.tuning.penalty,
            );
        }
        for (component, issued) in issued.iter().enumerate() {
            let slope = round.loss.slope(
                component,
                issued.guarded,
                feedback.outcome,
                round.forecasts.noise,
            );
            let differences = issued.candidates().map(|forecast| forecast - issued.guarded);
            if differences.iter().any(|difference| difference.abs() > round.forecasts.noise) {
                self.guard.charge(differences.map(|difference| slope * difference));
            }
        }
        if feedback.turn.last {
            self.guard.close_time();
        }
        Ok(0.0)
    }

    fn add_expert(&mut self) {
        self.bank.add_expert();
    }

    fn is_valid(&self, experts: usize) -> bool {
        self.bank.is_valid(experts)
    }

    fn regret_bound(&self) -> Option<f64> {
        Some(self.guard.regret_bound())
    }
}
