//! A mean that forgets.

use serde::{Deserialize, Serialize};

#[derive(
    Clone, Copy, Debug, Default, bytemuck::Pod, bytemuck::Zeroable, Serialize, Deserialize,
)]
#[repr(C)]
pub(crate) struct DecayingMean {
    sum: f64,
    weight: f64,
}

impl DecayingMean {
    pub fn from_parts(sum: f64, weight: f64) -> Self {
        Self { sum, weight }
    }

    /// Adds `value`, after multiplying the weight of the past by `keep`.
    #[inline(always)]
    pub fn add(&mut self, value: f64, keep: f64) {
        self.sum = self.sum * keep + value;
        self.weight = self.weight * keep + 1.0;
    }

    /// 0 before the first value.
    #[inline(always)]
    pub fn mean(self) -> f64 {
        self.sum / self.weight.max(1.0)
    }

    /// The mean as if `guess` had been seen `count` more times.
    #[inline(always)]
    pub fn shrunk(self, guess: f64, count: f64) -> f64 {
        (self.sum + guess * count) / (self.weight + count)
    }

    /// How many values it effectively remembers.
    #[inline(always)]
    pub fn weight(self) -> f64 {
        self.weight
    }
}
