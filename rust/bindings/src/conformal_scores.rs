//! What takes any model's scores or p-values: Venn-Abers and the Simple Jumper.

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use wakeful_core::conformal;

use crate::arrays::{Floats, finished, output, slice};
use crate::calls::{OrRaise, long_call};

#[pyclass(frozen, module = "wakeful._core")]
pub struct VennAbers(conformal::VennAbers);

#[pymethods]
impl VennAbers {
    #[new]
    fn new(
        scores: PyReadonlyArray1<f64>,
        sizes: PyReadonlyArray1<u32>,
        ones: PyReadonlyArray1<u32>,
    ) -> PyResult<Self> {
        conformal::VennAbers::new(slice(&scores)?, slice(&sizes)?, slice(&ones)?)
            .map(Self)
            .or_raise()
    }

    /// Two probabilities for each score, flat.
    fn bounds<'py>(&self, py: Python<'py>, scores: PyReadonlyArray1<f64>) -> PyResult<Floats<'py>> {
        let scores = slice(&scores)?;
        let mut bounds = output(py, 2 * scores.len())?;
        let (pairs, _) = bounds.as_slice_mut()?.as_chunks_mut();
        py.detach(|| self.0.bounds(scores, pairs));
        Ok(finished(bounds))
    }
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
