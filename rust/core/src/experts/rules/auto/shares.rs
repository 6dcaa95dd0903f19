//! The members' shares in the bank: exponential weights on their recent linearised losses.

use serde::{Deserialize, Serialize};

use super::Tuning;
use super::memo::Members;
use super::unit::Unit;
use crate::simd::*;

/// In tenths. Lanes without a share hold no member.
const PRIOR: Members = [0.0, 0.0, 4.0, 2.0, 0.0, 2.0, 1.0, 1.0];
/// What the sums keep at every minibatch.
pub const KEEP: f64 = 0.99;

#[derive(Clone, Serialize, Deserialize)]
pub struct Shares {
    prior: Members,
    shares: Members,
    /// The losses of past minibatches and of this one, less the bank's.
    behind: Members,
    charged: Members,
    /// The sum of the minibatches' mean square losses.
    variance: f64,
    /// The mean square loss on one row.
    pub unit: Unit,
}

fn normalised(masses: Members) -> Members {
    let total: f64 = masses.iter().sum();
    masses.map(|mass| mass / total)
}

impl Shares {
    pub fn new(tuning: &Tuning) -> Self {
        let kept = |member: usize| f64::from(!tuning.dropped >> member & 1);
        let prior = normalised(std::array::from_fn(|member| PRIOR[member] * kept(member)));
        let (behind, charged, variance, unit) = Default::default();
        Self { prior, shares: prior, behind, charged, variance, unit }
    }

    /// Earlier releases had two more members. The others keep their records.
    pub fn renew(&mut self, tuning: &Tuning) {
        let prior = Self::new(tuning).prior;
        if (0..WIDTH).any(|member| prior[member] == 0.0 && self.prior[member] > 0.0) {
            let tilt = |member: usize| self.shares[member] / self.prior[member];
            let mass = |member: usize| {
                if prior[member] > 0.0 { prior[member] * tilt(member) } else { 0.0 }
            };
            (self.shares, self.prior) = (normalised(std::array::from_fn(mass)), prior);
        }
    }

    /// Takes `masses` for shares learned over `minibatches`. A little of the prior stays, so that
    /// every member can come back.
    pub fn inherit(&mut self, masses: Members, minibatches: f64, share_rate: f64) {
        let masses = normalised(masses);
        if masses.iter().all(|mass| mass.is_finite()) {
            self.shares =
                std::array::from_fn(|member| 0.95 * masses[member] + 0.05 * self.prior[member]);
            self.variance = minibatches;
            for member in (0..WIDTH).filter(|&member| self.prior[member] > 0.0) {
                self.behind[member] = (self.prior[member] / self.shares[member]).ln()
                    * minibatches.sqrt()
                    / share_rate;
            }
        }
    }

    #[inline(always)]
    pub fn get(&self) -> &Members {
        &self.shares
    }

    #[inline(always)]
    pub fn charge<S: Simd>(&mut self, simd: S, losses: Lanes<S>, weight: f64) {
        let prior = Lanes::load_array(simd, self.prior);
        let scale = self.unit.standardise((prior * losses * losses).reduce_sum());
        if scale > 0.0 {
            let charged = Lanes::load_array(simd, self.charged);
            losses.mul_add(scale * weight, charged).store_array(&mut self.charged);
        }
    }

    #[inline(always)]
    pub fn close_minibatch<S: Simd>(&mut self, simd: S, lag: f64, share_rate: f64) {
        let prior = Lanes::load_array(simd, self.prior);
        let charged = Lanes::load_array(simd, std::mem::take(&mut self.charged));
        let square = (prior * charged * charged).reduce_sum();
        if square > 0.0 {
            self.variance = self.variance * KEEP + square * lag * lag;
            let behind = Lanes::load_array(simd, self.behind).mul_add(KEEP, charged);
            behind.store_array(&mut self.behind);
            let tilts = exp((behind * (-share_rate / self.variance.sqrt())).max(-300.0).min(300.0));
            (prior * tilts / (prior * tilts).reduce_sum()).store_array(&mut self.shares);
        }
    }
}
