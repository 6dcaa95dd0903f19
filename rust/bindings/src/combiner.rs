//! Combining forecasts.

use numpy::{PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray1};
use pyo3::prelude::*;
use wakeful_core::combiner::{self, Output};
use wakeful_core::experts::Loss;
use wakeful_core::snapshot::Saved;

use crate::arrays::{Floats, finished, matrix, optional, output, slice};
use crate::calls::{self, OrRaise, Progress, long_call, settings};

/// Holds the arrays of a [`combiner::Table`].
#[pyclass(frozen, module = "wakeful._core")]
pub struct Table {
    forecasts: Py<PyArray2<f64>>,
    width: usize,
    outcomes: Py<PyArray1<f64>>,
    awake: Option<Py<PyArray2<f64>>>,
}

impl Table {
    fn with<T>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(combiner::Table) -> PyResult<T>,
    ) -> PyResult<T> {
        let (forecasts, outcomes) =
            (self.forecasts.bind(py).try_readonly()?, self.outcomes.bind(py).try_readonly()?);
        let awake = self.awake.as_ref().map(|awake| awake.bind(py).try_readonly()).transpose()?;
        work(combiner::Table {
            forecasts: matrix(&forecasts)?,
            width: self.width,
            awake: awake.as_ref().map(matrix).transpose()?,
            outcomes: slice(&outcomes)?,
        })
    }
}

#[pymethods]
impl Table {
    #[new]
    fn new(
        forecasts: Py<PyArray2<f64>>,
        width: usize,
        outcomes: Py<PyArray1<f64>>,
        awake: Option<Py<PyArray2<f64>>>,
    ) -> Self {
        Self { forecasts, width, outcomes, awake }
    }

    /// The combined and the average's loss by row, and four sums for each expert.
    fn score<'py>(
        &self,
        py: Python<'py>,
        losses: &str,
        predictions: PyReadonlyArray1<f64>,
    ) -> PyResult<[Floats<'py>; 3]> {
        let (losses, predictions): (Vec<Loss>, _) = (settings(losses)?, slice(&predictions)?);
        let scores = self.with(py, |table| {
            long_call(py, None, |watch| combiner::score(&losses, table, predictions, watch))
        })?;
        Ok([scores.combined, scores.average, scores.experts.into_flattened()]
            .map(|values| PyArray1::from_vec(py, values)))
    }

    fn expert_losses<'py>(&self, py: Python<'py>, losses: &str) -> PyResult<Floats<'py>> {
        let losses: Vec<Loss> = settings(losses)?;
        let values = self.with(py, |table| {
            long_call(py, None, |watch| combiner::expert_losses(&losses, table, watch))
        })?;
        Ok(PyArray1::from_vec(py, values))
    }
}

/// Holds the arrays of a [`combiner::Plan`], and the sizes of its independent groups if any.
#[pyclass(frozen, module = "wakeful._core")]
pub struct Plan {
    order: Option<Py<PyArray1<usize>>>,
    closes: Option<Py<PyArray1<bool>>>,
    series: Option<Py<PyArray1<u32>>>,
    groups: Option<Vec<usize>>,
    late_steps: usize,
    learn: bool,
}

#[pymethods]
impl Plan {
    #[new]
    fn new(
        order: Option<Py<PyArray1<usize>>>,
        closes: Option<Py<PyArray1<bool>>>,
        series: Option<Py<PyArray1<u32>>>,
        groups: Option<Vec<usize>>,
        late_steps: usize,
        learn: bool,
    ) -> Self {
        Self { order, closes, series, groups, late_steps, learn }
    }
}

#[pyclass(module = "wakeful._core")]
pub struct Combiner(combiner::Combiner);

#[pymethods]
impl Combiner {
    #[new]
    fn new(options: &str, prior: PyReadonlyArray1<f64>, width: usize) -> PyResult<Self> {
        combiner::Combiner::new(settings(options)?, slice(&prior)?, width).map(Self).or_raise()
    }

    #[staticmethod]
    fn from_bytes(bytes: &[u8]) -> PyResult<Self> {
        Saved::from_bytes(bytes).map(Self).or_raise()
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
    fn width(&self) -> usize {
        self.0.width()
    }

    #[getter]
    fn blends(&self) -> usize {
        self.0.blends()
    }

    #[getter]
    fn has_intervals(&self) -> bool {
        self.0.has_intervals()
    }

    #[getter]
    fn rows_learned(&self) -> u64 {
        self.0.rows_learned()
    }

    #[getter]
    fn series_waiting(&self) -> usize {
        self.0.series_waiting()
    }

    #[getter]
    fn regret_bound(&self) -> Option<f64> {
        self.0.regret_bound()
    }

    /// Flat predictions, offsets, weights (of the last `weight_steps` steps) and intervals.
    fn run<'py>(
        &mut self,
        py: Python<'py>,
        table: &Table,
        plan: &Plan,
        slots: Vec<usize>,
        weight_steps: usize,
        progress: Progress,
    ) -> PyResult<[Floats<'py>; 4]> {
        let order = plan.order.as_ref().map(|order| order.bind(py).try_readonly()).transpose()?;
        let closes =
            plan.closes.as_ref().map(|closes| closes.bind(py).try_readonly()).transpose()?;
        let series =
            plan.series.as_ref().map(|series| series.bind(py).try_readonly()).transpose()?;
        let groups = plan.groups.as_deref();
        let plan = combiner::Plan {
            order: optional(&order)?,
            closes: optional(&closes)?,
            series: optional(&series)?,
            slots: &slots,
            late_steps: plan.late_steps,
            learn: plan.learn,
        };
        table.with(py, |table| {
            let (model, steps) = (&mut self.0, plan.steps(&table));
            let mut predictions = output(py, steps * model.width())?;
            let mut offsets = output(py, steps * model.blends())?;
            let mut weights = output(py, weight_steps * slots.len() * model.blends())?;
            let mut intervals = output(py, if model.has_intervals() { 2 * steps } else { 0 })?;
            let results = Output {
                predictions: predictions.as_slice_mut()?,
                offsets: offsets.as_slice_mut()?,
                weights: weights.as_slice_mut()?,
                intervals: intervals.as_slice_mut()?,
            };
            long_call(py, progress, |watch| match groups {
                Some(sizes) => combiner::run_groups(model, table, plan, sizes, results, watch),
                None => model.run(table, plan, results, watch),
            })?;
            Ok([predictions, offsets, weights, intervals].map(finished))
        })
    }
}
