//! The mix-loss game, and rates of 0/1 outcomes.

use numpy::{PyArray1, PyReadonlyArray1, PyReadonlyArray2, PyReadwriteArray1};
use pyo3::prelude::*;
use wakeful_core::experts::{self, Schedule};
use wakeful_core::snapshot::{self, Saved};

use crate::arrays::{Floats, finished, matrix, optional, output, slice};
use crate::calls::{self, OrRaise, Progress, long_call, settings};

#[pyclass(module = "wakeful._core")]
pub struct Learner(experts::Learner);

#[pymethods]
impl Learner {
    #[new]
    fn new(rule: &str, prior: PyReadonlyArray1<f64>, eta: f64) -> PyResult<Self> {
        experts::Learner::new(settings(rule)?, slice(&prior)?, eta).map(Self).or_raise()
    }

    #[staticmethod]
    fn from_bytes(bytes: &[u8]) -> PyResult<Self> {
        Saved::from_bytes(bytes).map(Self).or_raise()
    }

    /// A state of format 1, in today's format.
    #[staticmethod]
    fn upgraded(bytes: &[u8]) -> PyResult<Vec<u8>> {
        snapshot::upgrade_learner(bytes).or_raise()
    }

    fn to_bytes(&self) -> PyResult<Vec<u8>> {
        self.0.to_bytes().or_raise()
    }

    fn copy(&self) -> Self {
        Self(self.0.clone())
    }

    fn set_scheme(&mut self, scheme: Py<PyAny>) {
        self.0.set_scheme(calls::scheme(scheme));
    }

    #[getter]
    fn experts(&self) -> usize {
        self.0.experts()
    }

    #[getter]
    fn rounds(&self) -> u64 {
        self.0.rounds()
    }

    fn weights<'py>(
        &mut self,
        py: Python<'py>,
        task: u32,
        awake: Option<PyReadonlyArray1<f64>>,
    ) -> PyResult<Floats<'py>> {
        Ok(PyArray1::from_slice(py, self.0.weights(task as usize, optional(&awake)?).or_raise()?))
    }

    fn learn_one(&mut self, losses: PyReadonlyArray1<f64>, task: u32) -> PyResult<f64> {
        self.0.learn_one(task as usize, slice(&losses)?).or_raise()
    }

    fn run<'py>(
        &mut self,
        py: Python<'py>,
        losses: PyReadonlyArray2<f64>,
        tasks: Option<PyReadonlyArray1<u32>>,
        keep_weights: bool,
        progress: Progress,
    ) -> PyResult<(Floats<'py>, Floats<'py>)> {
        let (losses, tasks) = (matrix(&losses)?, optional(&tasks)?);
        let mut mix_losses = output(py, losses.rows())?;
        let mut weights =
            output(py, if keep_weights { losses.rows() * losses.columns() } else { 0 })?;
        let (mixed, kept) =
            (mix_losses.as_slice_mut()?, keep_weights.then_some(weights.as_slice_mut()?));
        long_call(py, progress, |watch| self.0.run(losses, tasks, mixed, kept, watch))?;
        Ok((finished(mix_losses), finished(weights)))
    }

    fn current_rate(&mut self, task: u32) -> PyResult<f64> {
        experts::current_rate(&mut self.0, task as usize).or_raise()
    }

    fn estimate_rates(
        &mut self,
        py: Python<'_>,
        outcomes: PyReadonlyArray1<f64>,
        tasks: PyReadonlyArray1<u32>,
        mut predictions: PyReadwriteArray1<f64>,
        mut losses: PyReadwriteArray1<f64>,
        progress: Progress,
    ) -> PyResult<()> {
        let (outcomes, tasks) = (slice(&outcomes)?, slice(&tasks)?);
        let (predictions, losses) = (predictions.as_slice_mut()?, losses.as_slice_mut()?);
        long_call(py, progress, |watch| {
            experts::estimate_rates(&mut self.0, outcomes, Some(tasks), predictions, losses, watch)
        })
    }
}

/// The rates into rounds `first..=last`.
#[pyfunction]
pub fn schedule_rates<'py>(
    py: Python<'py>,
    schedule: &str,
    first: u64,
    last: u64,
) -> PyResult<Floats<'py>> {
    let schedule: Schedule = settings(schedule)?;
    schedule.covers(last).or_raise()?;
    Ok(PyArray1::from_iter(py, (first..=last).map(|round| schedule.rate(round))))
}

#[pyfunction]
pub fn summable_rates(py: Python<'_>, count: u64) -> Floats<'_> {
    PyArray1::from_iter(py, (1..=count).map(experts::summable_rate))
}
