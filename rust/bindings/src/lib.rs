//! The `wakeful._core` extension: conversion, errors, the GIL and Ctrl-C. No arithmetic.

mod arrays;
mod calls;
mod columns;
mod combiner;
mod conformal;
mod conformal_ridge;
mod conformal_scores;
mod graph;
mod hindsight;
mod learner;
mod pieces;
mod snapshot;

use pyo3::prelude::*;

#[pymodule]
mod _core {
    use pyo3::prelude::*;
    use wakeful_core::simd;

    use crate::calls::OrRaise;
    #[pymodule_export]
    use crate::{
        calls::CellError,
        columns::{distinct, fill_rows, order},
        combiner::{Combiner, Table},
        conformal::{Classifier, check_objects},
        conformal_ridge::{KernelRidge, Laplacian, Placement, Regressor, RidgeClassifier},
        conformal_scores::{VennAbers, simple_jumper},
        graph::Graph,
        hindsight::{best_sequence, regrets, worst_interval},
        learner::{Learner, schedule_rates, summable_rates},
        snapshot::{seal, unseal},
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pymodule_export]
    const MIXTURE_COPIES: usize = wakeful_core::experts::MIXTURE_COPIES;

    #[pyfunction]
    fn t_test(statistic: f64, degrees: u32, level: f64) -> PyResult<(f64, f64)> {
        wakeful_core::t_test(statistic, degrees, level).or_raise()
    }

    #[pyfunction]
    fn simd_level() -> &'static str {
        simd::level_name()
    }

    #[pyfunction]
    fn simd_levels() -> Vec<&'static str> {
        simd::level_names()
    }

    #[pyfunction]
    fn choose_simd_level(name: &str) -> PyResult<()> {
        simd::choose_level(name).or_raise()
    }
}
