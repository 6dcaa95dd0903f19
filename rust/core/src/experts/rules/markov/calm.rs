//! Stretches of rounds in which everyone is awake and no loss is extreme.
//!
//! Each round is one fused pass, which also sums what the next round needs.

use super::{Chain, Markov};
use crate::experts::number::{Extent, Number, Plain, is_plain_rate};
use crate::simd::*;

/// The sum of weights that are not normalised is kept between this and its inverse.
const LARGEST_SUM: f64 = 1e50;
/// Those weights are divided by the share that they keep, which must not be far below 1.
const LEAST_KEPT: f64 = 1e-3;

/// A round's likelihoods. Lanes past its end hold the next round's, and meet weights of 0.
#[inline(always)]
fn row(likelihoods: &[f64], experts: usize, round: usize) -> &[[f64; WIDTH]] {
    &likelihoods[round * experts..].as_chunks().0[..experts.div_ceil(WIDTH)]
}

/// A reserve that stays as it is, and the chain that draws on it.
struct Floor<'a> {
    chain: &'a Chain,
    /// The round that the first flow leads into.
    first: u64,
    experts: usize,
    reserve: &'a [[f64; WIDTH]],
    /// The reserve's least weight and its sum, and the sum of the active weights at the start.
    least: f64,
    reserved: f64,
    mass: f64,
}

impl Floor<'_> {
    /// The share that is kept after a round, and how much of the reserve joins weights that sum to 1.
    #[inline(always)]
    fn rates(&self, round: usize) -> Option<(f64, f64)> {
        let flow = self.chain.flow_into(self.first.saturating_add(round as u64), self.experts);
        let floor = flow.recall * self.least;
        (!flow.moves_reserve() && floor > 0.0 && is_plain_rate(floor) && flow.keep >= LEAST_KEPT)
            .then(|| (flow.keep, flow.recall / (flow.keep * self.reserved)))
    }

    /// [`Self::play`] in registers: a store and a load would lengthen every round.
    #[inline(always)]
    fn play_few<S: Simd, const N: usize>(
        &self,
        simd: S,
        active: &mut [[f64; WIDTH]],
        likelihoods: &[f64],
        ratios: &mut [f64],
    ) -> usize {
        let mut few: [_; N] = std::array::from_fn(|chunk| active[chunk]);
        let done = self.play(simd, &mut few, likelihoods, ratios);
        active.copy_from_slice(&few);
        done
    }

    #[inline(always)]
    fn play<S: Simd>(
        &self,
        simd: S,
        active: &mut [[f64; WIDTH]],
        likelihoods: &[f64],
        ratios: &mut [f64],
    ) -> usize {
        let (reserve, zero) = (&self.reserve[..active.len()], splat(simd, -0.0));
        let steady = self.rates(0).filter(|_| self.chain.is_steady());
        // `active` holds the weights times the likelihoods of the last round done, which sum to
        // `last`. With `recall` times the reserve they are the next weights, of total `last / keep`.
        let (mut last, mut keep, mut recall) = (self.mass, 1.0, 0.0);
        let mut done = 0;
        while done < ratios.len()
            && let Some(rates) = if steady.is_some() { steady } else { self.rates(done) }
        {
            // Summed apart from `recall`, so that a round need not wait for the last one's sum.
            let (mut kept, mut drawn) = (zero, zero);
            let row = &likelihoods[done * self.experts..].as_chunks().0[..active.len()];
            for chunk in 0..active.len() {
                let (own, reserve) = (load(simd, &active[chunk]), load(simd, &reserve[chunk]));
                let likelihoods = load(simd, &row[chunk]);
                kept = own.mul_add(likelihoods, kept);
                drawn = reserve.mul_add(likelihoods, drawn);
                (reserve.mul_add(recall, own) * likelihoods).store_array(&mut active[chunk]);
            }
            let mut sum = kept.reduce_sum() + drawn.reduce_sum() * recall;
            ratios[done] = last / (keep * sum);
            if !(1.0 / LARGEST_SUM..LARGEST_SUM).contains(&sum) {
                std::hint::black_box(()); // keeps this a branch, off the path that rounds wait on
                for weights in active.iter_mut() {
                    (load(simd, weights) / sum).store_array(weights);
                }
                sum = 1.0;
            }
            (last, keep, recall) = (sum, rates.0, rates.1 * sum);
            done += 1;
        }
        if done > 0 {
            for (weights, reserve) in active.iter_mut().zip(reserve) {
                let weight = load(simd, reserve).mul_add(recall, load(simd, weights));
                (weight / (last / keep)).store_array(weights);
            }
        }
        done
    }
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
        ratios: &mut [f64],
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

        let first = self.rounds.plus(2);
        let floor = Floor { chain: &self.chain, first, experts, reserve, least, reserved, mass };
        let done = match active.len() {
            1 => floor.play_few::<S, 1>(simd, active, likelihoods, ratios),
            2 => floor.play_few::<S, 2>(simd, active, likelihoods, ratios),
            _ => floor.play(simd, active, likelihoods, ratios),
        };
        self.rounds.0 = self.rounds.plus(done as u64);
        done
    }

    /// For every chain, until a weight or a rate leaves the plain range.
    #[simd]
    pub(super) fn learn_while_plain<S: Simd>(
        &mut self,
        simd: S,
        likelihoods: &[f64],
        ratios: &mut [f64],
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
        let (mut done, rounds) = (0, ratios.len());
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
            ratios[done] = scale;
            self.rounds.advance();
            done += 1;
        }
        self.active.note_range(active_extent);
        self.reserve.note_range(reserve_extent);
        done
    }
}
