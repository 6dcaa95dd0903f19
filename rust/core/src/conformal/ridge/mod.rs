//! Full conformal classifiers for leave-one-out ridge scores, in closed form.

mod block;
mod fit;
mod held_out;
mod kernel;
mod linear;
mod scale;

pub use kernel::KernelRidge;
pub use linear::RidgeClassifier;
