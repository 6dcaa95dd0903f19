//! From the errors of issued forecasts to intervals and quantiles.

mod intervals;

pub(crate) use intervals::{Interval, Intervals};
