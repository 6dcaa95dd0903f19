//! The arithmetic of wakeful. Nothing here knows of Python, and no input makes it panic.
//!
//! A module uses only those above it.

mod cell;
mod decay;
mod error;
pub mod keys;
mod matrix;
pub mod snapshot;
mod watch;

mod notes;
mod seasons;
mod share;
mod student;

mod relay;
mod threads;

mod columns;

pub mod simd;

mod calibration;

pub mod experts;

pub mod neighbors;

pub mod graph;

pub mod conformal;

pub mod combiner;

pub use columns::fill_rows;
pub use error::{Error, Foreign, Result};
pub use matrix::Matrix;
pub use student::t_test;
pub use watch::Watch;
