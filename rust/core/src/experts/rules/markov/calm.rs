//! Stretches of rounds in which everyone is awake and no loss is extreme.
//!
//! Each round is one fused pass, which also sums what the next round needs.

use super::Markov;
use crate::experts::number::{Extent, Number, Plain, is_plain_rate};
use crate::simd::*;

/// The sum of weights that are not normalised is kept between this and its inverse.
const LARGEST_SUM: f64 = 1e50;

/// A round's likelihoods. Lanes past its end hold the next round's, and meet weights of 0.
#[inline(always)]
fn row(likelihoods: &[f64], experts: usize, round: usize) -> &[[f64; WIDTH]] {
    &likelihoods[round * experts..].as_chunks().0[..experts.div_ceil(WIDTH)]
}

impl Markov {
    /// For chains that draw on a reserve which stays as it is, such as Fixed Share.
    ///
    /// Every weight then has a floor, so its range needs no watching. And the weights can go without
    /// being normalised: if they sum to e after a round's losses, the reserve is drawn on e times as
    /// much. That spares each round the wait for a division, and changes only the rounding.
    #[simd]
    pub(super) fn learn_above_floor<S: Simd>(
        &mut self,
        simd: S,
        likelihoods: &[f64],
        mix_losses: &mut [f64],
    ) -> usize {
        let (experts, zero) = (self.active.len(), splat(simd, 0.0));
        let (active, reserve) = (self.active.plain_chunks(), &*self.reserve.plain_chunks());
        let least = reserve.as_flattened()[..experts].iter().copied().fold(1.0, f64::min);
        let (mut mass, mut reserved) = (zero, zero);
        for (weights, reserve) in active.iter().zip(reserve) {
            (mass, reserved) = (mass + load(simd, weights), reserved + load(simd, reserve));
        }
        let (mass, reserved) = (mass.reduce_sum(), reserved.reduce_sum());
        if (mass - 1.0).abs().max((reserved - 1.0).abs()) > 1e-13 {
            return 0;
        }

        // `active` holds the weights times the likelihoods of the last round done, which sum to
        // `sum`. They become the next weights, of total `mass`, by `keep` and `recall`.
        let (mut keep, mut recall, mut mass) = (1.0, 0.0, mass);
        let mut done = 0;
        while done < mix_losses.len() {
            let flow = self.chain.flow_into(self.rounds.plus(2 + done as u64), experts);
            let floor = flow.recall * least;
            if flow.moves_reserve() || floor == 0.0 || !is_plain_rate(floor) {
                break;
            }
            let mut sum = splat(simd, -0.0);
            let rows = reserve.iter().zip(row(likelihoods, experts, done));
            for (weights, (reserve, likelihoods)) in active.iter_mut().zip(rows) {
                let weight = load(simd, reserve).mul_add(recall, load(simd, weights) * keep);
                let posterior = weight * load(simd, likelihoods);
                posterior.store_array(weights);
                sum += posterior;
            }
            let sum = sum.reduce_sum();
            mix_losses[done] = mass / sum;
            (keep, recall, mass) = (flow.keep, flow.recall / reserved * sum, sum);
            if !(1.0 / LARGEST_SUM..LARGEST_SUM).contains(&sum) {
                std::hint::black_box(()); // keeps this a branch, off the path that rounds wait on
                (keep, recall, mass) = (keep / sum, recall / sum, 1.0);
            }
            done += 1;
        }
        if done > 0 {
            for (weights, reserve) in active.iter_mut().zip(reserve) {
                let weight = load(simd, reserve).mul_add(recall, load(simd, weights) * keep);
                (weight / mass).store_array(weights);
            }
        }
        self.rounds.0 = self.rounds.plus(done as u64);
        take_logarithms(simd, &mut mix_losses[..done]);
        done
    }

    /// For every chain, until a weight or a rate leaves the plain range.
    #[simd]
    pub(super) fn learn_while_plain<S: Simd>(
        &mut self,
        simd: S,
        likelihoods: &[f64],
        mix_losses: &mut [f64],
    ) -> usize {
        let (experts, zero) = (self.active.len(), splat(simd, 0.0));
        let (active, reserve) = (self.active.plain_chunks(), self.reserve.plain_chunks());
        let row = |round: usize| row(likelihoods, experts, round);
        let (mut mass, mut evidence) = (zero, zero);
        for (weights, likelihoods) in active.iter().zip(row(0)) {
            let weights = load(simd, weights);
            mass += weights;
            evidence = weights.mul_add(load(simd, likelihoods), evidence);
        }
        let (mut active_extent, mut reserve_extent) = (Extent::new(simd), Extent::new(simd));
        let (mut done, rounds) = (0, mix_losses.len());
        while done < rounds && active_extent.is_plain() && reserve_extent.is_plain() {
            let flow = self.chain.flow_into(self.rounds.plus(2), experts);
            let scale = mass.reduce_sum() / evidence.reduce_sum();
            if !flow.is_plain() || scale.is_nan() {
                break;
            }
            (mass, evidence) = (zero, zero);
            let rows = row(done).iter().zip(row((done + 1).min(rounds - 1)));
            for ((weights, reserved), (now, next)) in active.iter_mut().zip(&mut *reserve).zip(rows)
            {
                let posterior = load(simd, weights) * (load(simd, now) * scale);
                let (new, kept) =
                    flow.apply(simd, Plain::of(posterior), Plain::of(load(simd, reserved)));
                new.value().store_array(weights);
                active_extent.include(new.value());
                if flow.moves_reserve() {
                    kept.value().store_array(reserved);
                    reserve_extent.include(kept.value());
                }
                mass += new.value();
                evidence = new.value().mul_add(load(simd, next), evidence);
            }
            mix_losses[done] = scale;
            self.rounds.advance();
            done += 1;
        }
        take_logarithms(simd, &mut mix_losses[..done]);
        self.active.note_range(active_extent);
        self.reserve.note_range(reserve_extent);
        done
    }
}
