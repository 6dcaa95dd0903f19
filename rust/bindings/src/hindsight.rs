//! The best choices after the fact.

use numpy::{PyArray1, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use wakeful_core::experts::hindsight;

use crate::arrays::{Floats, matrix, slice};
use crate::calls::{OrRaise, long_call};

#[pyfunction]
pub fn best_sequence<'py>(
    py: Python<'py>,
    losses: PyReadonlyArray2<f64>,
    switches: usize,
) -> PyResult<Option<Bound<'py, PyArray1<usize>>>> {
    let losses = matrix(&losses)?;
    let sequence = long_call(py, None, |watch| hindsight::best_sequence(losses, switches, watch))?;
    Ok(sequence.map(|sequence| PyArray1::from_vec(py, sequence)))
}

#[pyfunction]
pub fn regrets<'py>(
    py: Python<'py>,
    learner: PyReadonlyArray1<f64>,
    losses: PyReadonlyArray2<f64>,
) -> PyResult<Floats<'py>> {
    Ok(PyArray1::from_vec(py, hindsight::regrets(slice(&learner)?, matrix(&losses)?).or_raise()?))
}

#[pyfunction]
pub fn worst_interval(
    learner: PyReadonlyArray1<f64>,
    losses: PyReadonlyArray2<f64>,
) -> PyResult<(f64, usize, usize, usize)> {
    hindsight::worst_interval(slice(&learner)?, matrix(&losses)?).or_raise()
}
