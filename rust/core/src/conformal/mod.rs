//! Conformal prediction: classifiers, ridge regression, Venn-Abers and a test martingale.

mod bag;
mod batch;
mod classifier;
mod jumper;
mod laplacian;
mod panels;
mod regression;
mod ridge_score;
mod scores;
mod venn_abers;

pub use bag::Rank;
pub use classifier::{Classifier, Examples};
pub use jumper::simple_jumper;
pub use laplacian::Laplacian;
pub use regression::{Level, Regressor, Step};
pub use ridge_score::RidgeClassifier;
pub use scores::Score;
pub use venn_abers::VennAbers;
