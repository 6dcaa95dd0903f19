//! A typical size that no single value can move far.

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};

/// A unit is young until it has seen three values.
const YOUTH: f64 = 2.5;
/// A young unit allows values this many times further from it, and holds itself to them.
const YOUNG_LEEWAY: f64 = 4.0;

/// A mean of positive values that forgets, in which each counts as at most some times the mean.
///
/// Zeros are passed over, or a long run of exact forecasts would make the next error look wild.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable, Serialize, Deserialize)]
#[repr(C)]
pub struct Unit {
    /// 0 before the first value.
    pub size: f64,
    pub weight: f64,
}

impl Unit {
    #[inline(always)]
    pub fn is_young(self) -> bool {
        self.weight < YOUTH
    }

    /// Counts `value` as at most `cap` units, and returns the share of it that counted.
    #[inline(always)]
    pub fn see(&mut self, value: f64, keep: f64, mut cap: f64) -> f64 {
        if !(value > 1e-290 && value < 1e290) {
            return if value <= 1e-290 { 1.0 } else { 0.0 };
        }
        if self.is_young() {
            // It may be the first value that was wild.
            cap *= YOUNG_LEEWAY;
            self.size = self.size.min(cap * value);
        }
        let counted = if self.size > 0.0 { value.min(cap * self.size) } else { value };
        self.weight = self.weight * keep + 1.0;
        self.size += (counted - self.size) / self.weight;
        if counted < value { counted / value } else { 1.0 }
    }

    /// Counts a mean square, and returns what brings its terms to a typical size of 1.
    #[inline(always)]
    pub fn standardise(&mut self, square: f64) -> f64 {
        let counted = self.see(square, 0.95, 1e4);
        if self.size > 0.0 { (counted / self.size).sqrt() } else { 0.0 }
    }
}
