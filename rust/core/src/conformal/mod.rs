//! Conformal prediction: chapter 2 of the thesis, and intervals around forecasts.

mod intervals;

pub(crate) use intervals::{Interval, Intervals};
