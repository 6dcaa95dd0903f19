//! A second forecast, made in another way, that gets a share only once it has earned it.
//!
//! Under square loss it follows the [`Leader`]. For a set of quantiles it is made from the bank's
//! middle and that middle's past errors, which mends a bias or a width that all experts share.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::leader::Leader;
use super::lesson::Lesson;
use super::levels::Levels;
use super::memo::Issued;
use super::view::View;
use crate::Result;
use crate::calibration::{Calibration, Experts};
use crate::cell::Minibatch;
use crate::experts::loss::Loss;
use crate::experts::rule::Round;
use crate::share::{Evidence, Share};
use crate::simd::*;

/// The leader is held near the bank, and so is a small risk. Calibrated quantiles are not: they
/// look best while an epidemic rises, and are worst once it has turned.
const FOR_LEADER: Evidence = Evidence { keep: 0.99, margin: 0.25, early: 0.0 };
const FOR_QUANTILES: Evidence = Evidence { keep: 0.99, margin: 1.0, early: 0.0 };

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Challenger {
    pub share: Share,
    pub leader: Leader,
    /// Made when the first set of quantiles is learned.
    calibration: Option<Calibration>,
}

fn untaught(loss: &Loss) -> Option<Calibration> {
    let Loss::Quantiles(levels) = loss else { return None };
    Calibration::new(None, levels).ok()
}

impl Challenger {
    /// Sets the challenge to a point forecast, from the leader's `weights` in this row.
    #[inline(always)]
    pub fn follow<S: Simd>(
        simd: S,
        weights: &Padded<impl Storage>,
        view: &View<impl Storage>,
        issued: &mut Issued,
    ) {
        let mut change = splat(simd, 0.0);
        for chunk in weights.chunks() {
            let (weight, value) = (weights.get(simd, chunk), view.middles().get(simd, chunk));
            change += weight * value - weight * issued.bank;
        }
        issued.set_challenge(change.reduce_sum());
    }

    /// Sets the challenges to quantiles of which `corrected` is the share that has its correction,
    /// and writes the calibration's memo.
    #[inline(always)]
    pub fn calibrate<S: Simd>(
        &self,
        simd: S,
        (round, view, levels): (&Round, &View<impl Storage>, &Levels),
        (issued, corrected): (&mut [Issued], f64),
        (quantiles, memo): (&mut Vec<f64>, &mut Vec<f64>),
    ) {
        let known = self.calibration.as_ref().map(Cow::Borrowed);
        let calibration = known.or_else(|| untaught(round.loss).map(Cow::Owned));
        let Some(calibration) = calibration.filter(|found| found.outputs() == issued.len()) else {
            return;
        };
        let middle = levels.middle(|level| issued[level].bank);
        let experts = Experts { values: view.middles(), weights: &view.base };
        quantiles.resize(issued.len(), 0.0);
        calibration.issue(simd, round.cell(), middle, experts, quantiles, memo);
        for (issued, quantile) in issued.iter_mut().zip(quantiles) {
            issued.set_challenge(*quantile - issued.bank - corrected * issued.correction);
        }
    }

    /// `lesson` has the outcome as the screen left it.
    #[inline(always)]
    pub fn learn_quantiles(
        &mut self,
        lesson: &Lesson<impl Storage>,
        levels: &Levels,
        memo: &[f64],
        minibatch: Minibatch,
    ) -> Result<()> {
        if self.calibration.is_none() {
            self.calibration = untaught(lesson.round.loss);
        }
        let Some(calibration) = self.calibration.as_mut().filter(|_| !memo.is_empty()) else {
            return Ok(());
        };
        let middle = levels.middle(|level| lesson.issued[level].bank);
        calibration.learn(lesson.round.cell(), memo, middle, lesson.outcome, minibatch)
    }

    #[inline(always)]
    pub fn close_minibatch<S: Simd>(&mut self, simd: S, lag: f64) {
        let evidence = if self.calibration.is_some() { FOR_QUANTILES } else { FOR_LEADER };
        self.share.close_minibatch(evidence, lag);
        self.leader.close_minibatch(simd);
    }
}
