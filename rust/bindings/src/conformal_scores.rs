//! What takes any model's scores or p-values: Venn-Abers and the Simple Jumper.

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use wakeful_core::conformal;

use crate::arrays::{Floats, finished, output, slice};
use crate::calls::{OrRaise, long_call};

#[pyfunction]
pub fn venn_abers<'py>(
    py: Python<'py>,
    sizes: PyReadonlyArray1<u32>,
    ones: PyReadonlyArray1<u32>,
) -> PyResult<(Floats<'py>, Floats<'py>)> {
    let (lower, upper) = conformal::venn_abers(slice(&sizes)?, slice(&ones)?).or_raise()?;
    Ok((PyArray1::from_vec(py, lower), PyArray1::from_vec(py, upper)))
}

/// The logarithms of the martingale's values, and of each bet's capital at the end.
#[pyfunction]
pub fn simple_jumper<'py>(
    py: Python<'py>,
    jump: f64,
    bets: Vec<f64>,
    log_capital: PyReadonlyArray1<f64>,
    p_values: PyReadonlyArray1<f64>,
) -> PyResult<(Floats<'py>, Floats<'py>)> {
    let (mut log_capital, p_values) = (slice(&log_capital)?.to_vec(), slice(&p_values)?);
    let mut log_values = output(py, p_values.len())?;
    let values = log_values.as_slice_mut()?;
    long_call(py, None, |watch| {
        conformal::simple_jumper(jump, &bets, &mut log_capital, p_values, values, watch)
    })?;
    Ok((finished(log_values), PyArray1::from_vec(py, log_capital)))
}
