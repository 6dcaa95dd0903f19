//! What the bank remembers of each expert.
//!
//! The state of an expert that has never woken is a fixed point. So an expert that joins late is
//! treated exactly like one that slept from the start.

use serde::{Deserialize, Serialize};

use crate::simd::*;
use crate::snapshot::Count;

/// What the switching weights take from their memory at each minibatch, and it from them.
const SHARE: f64 = 0.02;
/// How much of that memory stays uniform.
const UNIFORM_MEMORY: f64 = 0.01;

/// Each expert's loss and the median expert's, both summed over the rows on which it was awake.
#[derive(Clone, Serialize, Deserialize)]
pub struct Record {
    pub own: Vector,
    pub peers: Vector,
}

impl Record {
    pub fn new(experts: usize) -> Self {
        Self { own: Vector::zeros(experts), peers: Vector::zeros(experts) }
    }

    #[inline(always)]
    pub fn prefetch<S: Simd>(&self, simd: S) {
        prefetch(simd, self.own.padded());
        prefetch(simd, self.peers.padded());
    }

    #[inline(always)]
    pub fn forget<S: Simd>(&mut self, simd: S, keep: f64) {
        for sums in [&mut self.own, &mut self.peers] {
            for chunk in sums.chunks() {
                let sum = sums.get(simd, chunk) * keep;
                // A long sleep would otherwise decay into slow subnormal numbers.
                sums.set(chunk, sum.simd_gt(1e-100).select(sum, splat(simd, 0.0)));
            }
        }
    }

    #[inline(always)]
    pub fn learn<S: Simd, C: Storage>(
        &mut self,
        simd: S,
        awake: &Padded<C>,
        losses: &Padded<C>,
        median: f64,
        weight: f64,
    ) {
        for chunk in awake.chunks() {
            let weight = awake.get(simd, chunk) * weight;
            self.own.set(chunk, weight.mul_add(losses.get(simd, chunk), self.own.get(simd, chunk)));
            self.peers.set(chunk, weight.mul_add(median, self.peers.get(simd, chunk)));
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
    pub active: Vector,
    pub memory: Vector,
}

impl Switching {
    pub fn new(experts: usize) -> Self {
        Self { active: Vector::filled(experts, 1.0), memory: Vector::filled(experts, 1.0) }
    }

    #[inline(always)]
    pub fn share<S: Simd>(&mut self, simd: S) {
        for chunk in self.active.chunks() {
            let (active, memory) = (self.active.get(simd, chunk), self.memory.get(simd, chunk));
            let remembered = (splat(simd, 1.0) - active).mul_add(UNIFORM_MEMORY, active);
            self.active.set(chunk, (memory - active).mul_add(SHARE, active));
            let real = memory.simd_gt(0.0);
            self.memory
                .set(chunk, real.select((remembered - memory).mul_add(SHARE, memory), memory));
        }
    }

    /// The experts of positive `base` divide their weight anew. `excess` is overwritten.
    #[inline(always)]
    pub fn learn<S: Simd, C: Storage>(
        &mut self,
        simd: S,
        base: &Padded<C>,
        excess: &mut Padded<C>,
        eta: f64,
    ) {
        let (mut before, mut after) = (splat(simd, 0.0), splat(simd, 0.0));
        for chunk in excess.chunks() {
            let (active, base) = (self.active.get(simd, chunk), base.get(simd, chunk));
            let tilted = active * exp((excess.get(simd, chunk) * -eta).max(-30.0).min(30.0));
            before = base.mul_add(active, before);
            after = base.mul_add(tilted, after);
            excess.set(chunk, tilted);
        }
        let scale = before.reduce_sum() / after.reduce_sum();
        for chunk in excess.chunks() {
            let posterior = (excess.get(simd, chunk) * scale).max(1e-50);
            let counted = base.get(simd, chunk).simd_gt(0.0);
            self.active
                .set(chunk, counted.select(posterior, self.active.get(simd, chunk)).min(1e50));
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

/// What is known of the experts in one series, or at one horizon.
#[derive(Clone, Serialize, Deserialize)]
pub struct Scope {
    pub record: Record,
    pub switching: Switching,
    /// The last minibatch in which it learned, counted from 1.
    #[serde(alias = "turn")]
    pub minibatch: Count,
}

impl Scope {
    pub fn new(experts: usize) -> Self {
        Self {
            record: Record::new(experts),
            switching: Switching::new(experts),
            minibatch: Count(0),
        }
    }

    #[inline(always)]
    pub fn prefetch<S: Simd>(&self, simd: S) {
        self.record.prefetch(simd);
        prefetch(simd, self.switching.active.padded());
        prefetch(simd, self.switching.memory.padded());
    }

    /// Forgets a little, once in each minibatch that teaches it anything.
    #[inline(always)]
    pub fn enter<S: Simd>(&mut self, simd: S, minibatch: u64, keep: f64) {
        if self.minibatch.0 != minibatch {
            self.minibatch.0 = minibatch;
            self.record.forget(simd, keep);
            self.switching.share(simd);
        }
    }

    pub fn add_expert(&mut self) {
        self.record.add_expert();
        self.switching.add_expert();
    }

    pub fn is_valid(&self, experts: usize) -> bool {
        self.record.is_valid(experts) && self.switching.is_valid(experts)
    }
}
