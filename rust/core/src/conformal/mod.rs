//! Conformal prediction: classifiers, ridge regression, Venn-Abers and a test martingale.

mod bag;
mod batch;
mod classifier;
mod jumper;
mod laplacian;
mod panels;
mod placement;
mod regression;
mod ridge;
mod scores;
mod venn_abers;

pub use bag::Rank;
pub use classifier::{Classifier, Examples};
pub use jumper::simple_jumper;
pub use laplacian::Laplacian;
pub use placement::Placement;
pub use regression::{Level, Regressor, Step};
pub use ridge::{KernelRidge, RidgeClassifier};
pub use scores::Score;
pub use venn_abers::VennAbers;
