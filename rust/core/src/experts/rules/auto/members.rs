//! The ways in which the bank's members weight experts.
//!
//! In each, the state of an expert that has never woken is a fixed point. So an expert that joins
//! late is treated exactly like one that slept from the start.

use serde::{Deserialize, Serialize};

use crate::decay::DecayingMean;
use crate::simd::*;

/// Every record starts with this many rounds at the experts' mean loss.
const BENEFIT_OF_DOUBT: f64 = 3.0;
/// How fast a switching member's memory follows its posterior, and how much of it stays uniform.
const THETA: f64 = 0.02;
const UNIFORM_MEMORY: f64 = 0.01;

/// Weights by track record: a power of the mean awake expert's loss over the expert's own, both
/// summed over the rows on which it was awake.
#[derive(Clone, Serialize, Deserialize)]
pub struct Record {
    own: Vector,
    peers: Vector,
    typical: DecayingMean,
}

impl Record {
    pub fn new(experts: usize) -> Self {
        Self {
            own: Vector::zeros(experts),
            peers: Vector::zeros(experts),
            typical: DecayingMean::default(),
        }
    }

    #[inline(always)]
    pub fn play<S: Simd>(
        &self,
        simd: S,
        presence: &Vector,
        sharpness: u8,
        weights: &mut Vector,
    ) -> bool {
        let start = BENEFIT_OF_DOUBT * self.typical.mean() + 1e-50;
        weights.distribute(
            simd,
            #[inline(always)]
            |chunk| {
                let ratio =
                    (self.peers.get(simd, chunk) + start) / (self.own.get(simd, chunk) + start);
                let mut weight = presence.get(simd, chunk);
                for _ in 0..sharpness {
                    weight *= ratio;
                }
                weight
            },
        )
    }

    /// `losses` are in the series' own unit, and `mean` is their mean over awake experts.
    #[inline(always)]
    pub fn learn<S: Simd>(
        &mut self,
        simd: S,
        awake: &Vector,
        losses: &Vector,
        mean: f64,
        keep: f64,
    ) {
        self.typical.add(mean, keep);
        for chunk in awake.chunks() {
            let awake = awake.get(simd, chunk);
            for (sums, loss) in
                [(&mut self.own, losses.get(simd, chunk)), (&mut self.peers, splat(simd, mean))]
            {
                let sum = awake.mul_add(loss, sums.get(simd, chunk) * keep);
                // A long sleep would otherwise decay into slow subnormal numbers.
                sums.set(chunk, sum.simd_gt(1e-100).select(sum, splat(simd, 0.0)));
            }
        }
    }

    pub fn add_expert(&mut self) {
        self.own.push(0.0);
        self.peers.push(0.0);
    }

    pub fn is_valid(&self, experts: usize) -> bool {
        self.own.is_finite(experts) && self.peers.is_finite(experts)
    }
}

/// Mixing Past Posteriors with a geometric past, on specialists. Weights are relative to the
/// prior, and the memory's uniform part is a floor, so plain doubles are enough.
#[derive(Clone, Serialize, Deserialize)]
pub struct Switching {
    active: Vector,
    memory: Vector,
}

impl Switching {
    pub fn new(experts: usize) -> Self {
        Self { active: Vector::filled(experts, 1.0), memory: Vector::filled(experts, 1.0) }
    }

    #[inline(always)]
    pub fn play<S: Simd>(&self, simd: S, presence: &Vector, weights: &mut Vector) -> bool {
        weights.distribute(
            simd,
            #[inline(always)]
            |chunk| self.active.get(simd, chunk) * presence.get(simd, chunk),
        )
    }

    /// `excess` holds the losses relative to those of `played`, and is overwritten. `pace` is the
    /// part of one time that this row stands for.
    #[inline(always)]
    pub fn learn<S: Simd>(
        &mut self,
        simd: S,
        played: &Vector,
        excess: &mut Vector,
        eta: f64,
        share: f64,
        pace: f64,
    ) {
        for chunk in excess.chunks() {
            excess.set(chunk, exp((excess.get(simd, chunk) * -eta).max(-30.0).min(30.0)));
        }
        let scale = dot(simd, played, excess).recip();
        let (share, theta) = (share * pace, THETA * pace);
        for chunk in excess.chunks() {
            let (active, memory) = (self.active.get(simd, chunk), self.memory.get(simd, chunk));
            let posterior = played
                .get(simd, chunk)
                .simd_gt(0.0)
                .select(active * excess.get(simd, chunk) * scale, active);
            let remembered = (splat(simd, 1.0) - posterior).mul_add(UNIFORM_MEMORY, posterior);
            let real = memory.simd_gt(0.0);
            self.active.set(chunk, (memory - posterior).mul_add(share, posterior));
            self.memory
                .set(chunk, real.select((remembered - memory).mul_add(theta, memory), memory));
        }
    }

    pub fn add_expert(&mut self) {
        self.active.push(1.0);
        self.memory.push(1.0);
    }

    pub fn is_valid(&self, experts: usize) -> bool {
        self.active.is_finite(experts) && self.memory.is_finite(experts)
    }
}

/// The weights whose mean is the median of the present experts' values. Ties share their weight,
/// so that the order of the columns does not matter. `sorted` is working space.
#[inline(always)]
pub fn median<S: Simd>(
    simd: S,
    presence: &Vector,
    values: &Vector,
    sorted: &mut Vec<f64>,
    weights: &mut Vector,
) {
    sorted.clear();
    sorted.extend(
        values
            .iter()
            .zip(presence.iter())
            .filter(|(_, present)| **present > 0.0)
            .map(|(value, _)| value),
    );
    let count = sorted.len();
    if count == 0 {
        return;
    }
    let (below, &mut high, _) = sorted.select_nth_unstable_by(count / 2, f64::total_cmp);
    let low = if count % 2 == 1 { high } else { below.iter().copied().fold(f64::MIN, f64::max) };
    weights.assign(
        #[inline(always)]
        |_| splat(simd, 0.0),
    );
    for middle in [low, high] {
        let mut ties = splat(simd, 0.0);
        for chunk in weights.chunks() {
            ties += values
                .get(simd, chunk)
                .simd_eq(middle)
                .select(presence.get(simd, chunk), splat(simd, 0.0));
        }
        let part = 0.5 / ties.reduce_sum();
        for chunk in weights.chunks() {
            let tied = values
                .get(simd, chunk)
                .simd_eq(middle)
                .select(presence.get(simd, chunk), splat(simd, 0.0));
            weights.set(chunk, tied.mul_add(part, weights.get(simd, chunk)));
        }
    }
}
