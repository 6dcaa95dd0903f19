//! Conformal prediction: chapter 2 of the thesis, and intervals around forecasts.

mod bag;
mod classifier;
mod intervals;
mod scores;

pub use bag::Rank;
pub use classifier::{Classifier, Examples};
pub(crate) use intervals::{Interval, Intervals};
pub use scores::Score;
