
mod bag;
mod classifier;
mod scores;

pub use bag::Rank;
pub use classifier::{Classifier, Examples};
pub use scores::Score;
