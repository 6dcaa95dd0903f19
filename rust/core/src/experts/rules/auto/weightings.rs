//! The bank's weightings of the experts in one row, and the members' forecasts under them.

use super::members::{Record, Scope};
use super::memo::{AVERAGE, Issued, Members};
use super::view::View;
use super::{CROWD, Tuning};
use crate::experts::loss::Loss;
use crate::experts::order::{Masses, Ranked};
use crate::experts::rule::Round;
use crate::simd::*;

/// The weightings: the average's, then trust times the skill and its square, the records' ratio to
/// the power 8, and the switching weights of the horizon and of the series.
const WEIGHTINGS: usize = 6;
const WEIGHTING_OF: [usize; WIDTH] = [0, 0, 1, 2, 0, 3, 4, 5];
/// The members that trim, and those that follow the switching weights of the horizon and the
/// series.
const TRIMMED: [usize; 2] = [2, 3];
pub const SWITCHING: [usize; 2] = [6, 7];

#[derive(Default)]
pub struct Weightings<C> {
    weightings: [Padded<C>; WEIGHTINGS],
    /// For each expert present, what trimming multiplied its weights by, summed over the levels.
    factors: Vec<Masses>,
    trims: bool,
}

/// However good its record, an expert's weight is at most its trust. The rest is spread evenly.
#[inline(always)]
fn hold_to_trust<S: Simd, C: Storage>(simd: S, view: &View<C>, weights: &mut Padded<C>) {
    let mut excess = splat(simd, 0.0);
    for chunk in weights.chunks() {
        excess += (weights.get(simd, chunk) - view.trust.get(simd, chunk)).max(0.0);
    }
    let excess = excess.reduce_sum();
    for chunk in weights.chunks() {
        let held = weights.get(simd, chunk).min(view.trust.get(simd, chunk));
        weights.set(chunk, view.base.get(simd, chunk).mul_add(excess, held));
    }
}

impl<C: Storage> Weightings<C> {
    /// Sets the weightings for a row.
    #[inline(always)]
    pub fn play<S: Simd>(
        &mut self,
        simd: S,
        round: &Round,
        view: &View<C>,
        (quick, horizon, series): (&Record, &Scope, &Scope),
        tuning: &Tuning,
    ) {
        if self.weightings[0].len() != view.base.len() {
            self.weightings.fill(Padded::zeros(view.base.len()));
        }
        let zero = splat(simd, 0.0);
        let mut totals = [zero; WEIGHTINGS];
        for chunk in view.base.chunks() {
            let (mut peers, mut own) = (splat(simd, 1.0), splat(simd, 1.0));
            for record in [quick, &horizon.record, &series.record] {
                peers *= record.peers.get(simd, chunk) + tuning.prior_rows;
                own *= record.own.get(simd, chunk) + tuning.prior_rows;
            }
            let ratio = (peers / own).min(1e30).max(1e-30);
            let skill = if let Loss::Square { .. } = round.loss { ratio.sqrt() } else { ratio };
            let presence = view.presence.get(simd, chunk);
            let sharp = (ratio * ratio) * (ratio * ratio);
            let (base, squared) = (presence * view.trust.get(simd, chunk), skill * skill);
            let masses = [
                base.simd_gt(0.0).select(presence, zero),
                base * skill,
                base * squared,
                base * (sharp * sharp),
                base * horizon.switching.active.get(simd, chunk),
                base * series.switching.active.get(simd, chunk),
            ];
            for index in 0..WEIGHTINGS {
                self.weightings[index].set(chunk, masses[index]);
                totals[index] += masses[index];
            }
        }
        for (weights, total) in self.weightings.iter_mut().zip(totals) {
            let inverse = total.reduce_sum().recip();
            for chunk in weights.chunks() {
                weights.set(chunk, weights.get(simd, chunk) * inverse);
            }
        }
        if view.doubted {
            for weights in &mut self.weightings[1..] {
                hold_to_trust(simd, view, weights);
            }
        }
        // Probabilities that were trimmed one by one would not sum to 1.
        self.trims = !round.loss.is_on_probabilities() && view.counted >= CROWD;
    }

    /// The trimmed weightings, for each expert present.
    #[inline(always)]
    fn masses(&self, view: &View<C>) -> impl Iterator<Item = Masses> {
        let [mild, firm] = TRIMMED.map(|member| self.weightings[WEIGHTING_OF[member]].padded());
        view.present.iter().map(|&expert| [mild[expert as usize], firm[expert as usize]])
    }

    /// Writes the members' forecasts. For a point forecast, `ranked` comes with the experts'
    /// values. With `weighed`, [`Self::weigh`] may follow.
    #[inline(always)]
    pub fn forecast<S: Simd>(
        &mut self,
        simd: S,
        (round, view): (&Round, &View<C>),
        ranked: &mut Ranked<C>,
        weighed: bool,
        issued: &mut [Issued],
    ) {
        self.factors.clear();
        self.factors.resize(if weighed { view.present.len() } else { 0 }, [0.0; 2]);
        for (issued, values) in issued.iter_mut().zip(round.forecasts.components) {
            if view.counted == 1 {
                issued.members = [dot(simd, &view.base, values); WIDTH];
                continue;
            }
            let mut sums = [splat(simd, 0.0); WEIGHTINGS];
            for chunk in view.base.chunks() {
                for (sum, weights) in sums.iter_mut().zip(&self.weightings) {
                    *sum = weights.get(simd, chunk).mul_add(values.get(simd, chunk), *sum);
                }
            }
            for member in 0..WIDTH {
                if !(self.trims && TRIMMED.contains(&member)) {
                    issued.members[member] = sums[WEIGHTING_OF[member]].reduce_sum();
                }
            }
            if self.trims {
                if !round.loss.is_point() {
                    ranked.gather(simd, values, &view.present);
                }
                issued.members[TRIMMED[0]..=TRIMMED[1]]
                    .copy_from_slice(&ranked.trim(simd, self.masses(view)));
                ranked.add_factors(simd, &mut self.factors);
            }
        }
    }

    /// Writes the experts' weights in the members' mix by `shares`. Trimming gives each of the
    /// `levels` its own weights, of which these are the mean.
    #[inline(always)]
    pub fn weigh<S: Simd>(
        &self,
        simd: S,
        view: &View<C>,
        (shares, levels): (&Members, usize),
        weights: &mut Vector,
    ) {
        if view.counted == 1 {
            return weights.copy_from_slice(&view.base);
        }
        // As changes to the average, so that members who agree with it give it to the last bit.
        let everyone = view.counted == view.present.len();
        for chunk in view.base.chunks() {
            let average = self.weightings[AVERAGE].get(simd, chunk);
            let mut sum = if everyone { view.presence.get(simd, chunk) } else { average };
            for member in 0..WIDTH {
                let change = match self.trims && TRIMMED.contains(&member) {
                    true => -average,
                    false => self.weightings[WEIGHTING_OF[member]].get(simd, chunk) - average,
                };
                sum = change.mul_add(shares[member], sum).max(0.0);
            }
            weights.set(chunk, sum);
        }
        if self.trims {
            let (shares, weights) = (TRIMMED.map(|m| shares[m] / levels as f64), &mut weights[..]);
            let trimmed = self.masses(view).zip(&self.factors);
            for (&expert, (masses, factors)) in view.present.iter().zip(trimmed) {
                let each = (0..TRIMMED.len()).map(|set| masses[set] * factors[set] * shares[set]);
                weights[expert as usize] += each.sum::<f64>();
            }
        }
    }

    /// Follows [`Self::weigh`], which left with the average what its shares lacked of 1. That goes
    /// to `share` of the leader's weights, which sum to `total`.
    #[inline(always)]
    pub fn hand_over<S: Simd>(
        &self,
        simd: S,
        (leading, total): (&Padded<C>, f64),
        share: f64,
        weights: &mut Vector,
    ) {
        for chunk in leading.chunks() {
            let change =
                leading.get(simd, chunk) - self.weightings[AVERAGE].get(simd, chunk) * total;
            weights.set(chunk, change.mul_add(share, weights.get(simd, chunk)).max(0.0));
        }
    }

    /// How far the experts' middles disagree: their variance under the mild weighting.
    #[inline(always)]
    pub fn disagreement<S: Simd>(&self, simd: S, view: &View<C>) -> f64 {
        let weights = &self.weightings[1];
        let mean = dot(simd, weights, view.middles());
        let mut variance = splat(simd, 0.0);
        for chunk in weights.chunks() {
            let (weight, distance) =
                (weights.get(simd, chunk), view.middles().get(simd, chunk) - mean);
            variance += weight.simd_gt(0.0).select(weight * distance * distance, splat(simd, 0.0));
        }
        variance.reduce_sum()
    }
}
