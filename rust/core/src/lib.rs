//! The arithmetic of wakeful. Nothing here knows of Python, and no input makes it panic.
//!
//! A module uses only those above it.

mod decay;
mod error;
mod matrix;
pub mod snapshot;
mod watch;

mod relay;
mod threads;

pub mod simd;

pub mod experts;

pub mod neighbors;

pub mod graph;

pub mod conformal;

mod calibration;

pub mod combiner;

pub use error::{Error, Foreign, Result};
pub use matrix::Matrix;
pub use watch::Watch;
