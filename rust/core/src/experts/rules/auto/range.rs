//! Where a series' outcomes have been. That tells who is wrong when the crowd cannot.

use bytemuck::{Pod, Zeroable};

use super::view::WILD;

/// How far each end moves towards the outcomes at every minibatch.
pub const SHRINKAGE: f64 = 0.001;
/// A value up to this share of the last outcome is about 0.
const ABOUT_ZERO: f64 = 0.005;
/// An astray value is this many times larger than all the outcomes, or smaller.
const UNLIKE: f64 = 3.0;

/// NaN before the first outcome.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Range {
    low: f64,
    high: f64,
}

impl Range {
    pub const EMPTY: Self = Self { low: f64::NAN, high: f64::NAN };

    /// `rows` are the series' in this minibatch.
    #[inline(always)]
    pub fn see(&mut self, outcome: f64, rows: usize) {
        let step = SHRINKAGE / rows as f64;
        let moved = |end: f64| end * (1.0 - step) + outcome * step;
        // `min` and `max` pass over a NaN.
        *self = Self { low: moved(self.low).min(outcome), high: moved(self.high).max(outcome) };
    }

    pub fn take_in_zero(&mut self) {
        *self = Self { low: self.low.min(0.0), high: self.high.max(0.0) };
    }

    /// `zeros` is the share of all series' outcomes that are 0.
    #[inline(always)]
    pub fn usual(self, last: f64, error: f64, zeros: f64) -> Usual {
        let (low, high) = (self.low.min(last), self.high.max(last));
        // Zeros are ordinary where there have been some, and where errors are as large.
        let clear = 6.0 * low.max(-high) > last.abs() && last.abs() > 4.0 * error && zeros < 0.05;
        Usual { low, high, error, zero: if clear { ABOUT_ZERO * last.abs() } else { 0.0 } }
    }
}

/// What is usual in one task.
#[derive(Clone, Copy)]
pub struct Usual {
    low: f64,
    high: f64,
    error: f64,
    /// A value of a smaller size has collapsed to 0.
    pub zero: f64,
}

impl Usual {
    #[inline(always)]
    pub fn size(&self) -> f64 {
        self.high.max(-self.low)
    }

    #[inline(always)]
    fn gap(&self, value: f64) -> f64 {
        (value - self.high).max(self.low - value)
    }

    /// Outcomes that have swung widely, as under promotions, can swing further.
    pub fn is_like(&self, value: f64) -> bool {
        self.gap(value) <= (UNLIKE * self.error).max(self.high - self.low)
    }

    /// Whether all the outcomes are on one side of 0, and `value` is on the other.
    pub fn is_opposite(&self, value: f64) -> bool {
        (value < 0.0 && self.low >= 0.0) || (value > 0.0 && self.high < 0.0)
    }

    #[inline(always)]
    pub fn is_astray(&self, value: f64) -> bool {
        let unlike = || {
            let shrunk = UNLIKE * value;
            value.abs() > UNLIKE * self.size()
                || (self.low > 0.0 && shrunk < self.low)
                || (self.high < 0.0 && shrunk > self.high)
        };
        value.abs() < self.zero
            || (self.gap(value) > WILD * self.error && self.size() > 0.0 && unlike())
    }
}
