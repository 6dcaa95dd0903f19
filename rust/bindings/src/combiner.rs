//! Combining forecasts.

use numpy::{PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use wakeful_core::combiner::{self, Clock, Keys, Output};
use wakeful_core::experts::{Loss, RuleSpec};
use wakeful_core::snapshot::Saved;

use crate::arrays::{Floats, finished, matrix, optional, output, slice};
use crate::calls::{self, OrRaise, Progress, long_call, settings};
use crate::pieces;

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

    /// Flat: the combined, the average's and the median's column of losses, and five sums by expert.
    fn score<'py>(
        &self,
        py: Python<'py>,
        losses: &str,
        predictions: PyReadonlyArray1<f64>,
        limits: (f64, f64),
    ) -> PyResult<[Floats<'py>; 2]> {
        let (losses, predictions): (Vec<Loss>, _) = (settings(losses)?, slice(&predictions)?);
        self.with(py, |table| {
            let mut by_row = output(py, 3 * table.rows())?;
            let rows = by_row.as_slice_mut()?;
            let sums = long_call(py, None, |watch| {
                combiner::score(&losses, table, predictions, limits, rows, watch)
            })?;
            Ok([finished(by_row), PyArray1::from_vec(py, sums.into_flattened())])
        })
    }

    fn expert_losses<'py>(&self, py: Python<'py>, losses: &str) -> PyResult<Floats<'py>> {
        let losses: Vec<Loss> = settings(losses)?;
        let values = self.with(py, |table| {
            long_call(py, None, |watch| combiner::expert_losses(&losses, table, watch))
        })?;
        Ok(PyArray1::from_vec(py, values))
    }
}

type Column<'py, T> = PyReadonlyArray1<'py, T>;
type Integers<'py> = Bound<'py, PyArray1<i64>>;

/// The fields of a [`combiner::Plan`], read from the attributes of a Python object.
#[derive(FromPyObject)]
struct Plan<'py> {
    order: Option<Column<'py, usize>>,
    closes: Option<Column<'py, bool>>,
    tasks: Option<Column<'py, u32>>,
    cells: Option<Column<'py, u32>>,
    contexts: Option<Column<'py, u8>>,
    local_times: Option<Column<'py, i64>>,
    /// The sizes of the independent groups, if any.
    groups: Option<Vec<usize>>,
    /// The cutoffs and when each outcome is known. With `ranks` they are moments.
    clock: Option<(Column<'py, i64>, Column<'py, i64>)>,
    settle: i64,
    ranks: Option<Column<'py, u32>>,
    keys: Option<(Column<'py, i64>, Column<'py, i64>)>,
    arrivals: Option<Arrivals<'py>>,
    learn: bool,
    is_last: bool,
}

#[derive(FromPyObject)]
struct Arrivals<'py> {
    series: Column<'py, u32>,
    times: Column<'py, i64>,
    issued: Option<Column<'py, i64>>,
    outcomes: Column<'py, f64>,
    known: Column<'py, i64>,
}

impl Arrivals<'_> {
    fn borrowed(&self) -> PyResult<combiner::Arrivals<'_>> {
        Ok(combiner::Arrivals {
            series: slice(&self.series)?,
            times: slice(&self.times)?,
            issued: optional(&self.issued)?,
            outcomes: slice(&self.outcomes)?,
            known: slice(&self.known)?,
        })
    }
}

impl Plan<'_> {
    fn borrowed<'a>(&'a self, slots: &'a [usize]) -> PyResult<combiner::Plan<'a>> {
        let pair = |pair: &'a (Column<i64>, Column<i64>)| -> PyResult<_> {
            Ok((slice(&pair.0)?, slice(&pair.1)?))
        };
        let clock = match (self.clock.as_ref().map(pair).transpose()?, optional(&self.ranks)?) {
            (None, _) => Clock::Counting,
            (Some((cutoffs, known)), None) => {
                Clock::Counted { cutoffs, known, settle: self.settle }
            }
            (Some((cutoffs, known)), Some(ranks)) => Clock::Dated { cutoffs, known, ranks },
        };
        let keys = self.keys.as_ref().map(pair).transpose()?;
        Ok(combiner::Plan {
            order: optional(&self.order)?,
            closes: optional(&self.closes)?,
            tasks: optional(&self.tasks)?,
            cells: optional(&self.cells)?.unwrap_or_default().as_chunks().0,
            contexts: optional(&self.contexts)?,
            local_times: optional(&self.local_times)?,
            slots,
            clock,
            keys: keys.map(|(times, issued)| Keys { times, issued }),
            arrivals: self
                .arrivals
                .as_ref()
                .map(Arrivals::borrowed)
                .transpose()?
                .unwrap_or_default(),
            learn: self.learn,
            is_last: self.is_last,
        })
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

    #[staticmethod]
    fn read(read: Bound<PyAny>) -> PyResult<Self> {
        pieces::read(read).map(Self)
    }

    /// A state of format 1, in today's format.
    #[staticmethod]
    fn upgraded(bytes: &[u8]) -> PyResult<Vec<u8>> {
        combiner::Combiner::from_format1(bytes).and_then(|model| model.to_bytes()).or_raise()
    }

    /// What a rule can do, as JSON.
    #[staticmethod]
    fn abilities(rule: &str) -> PyResult<String> {
        serde_json::to_string(&settings::<RuleSpec>(rule)?.abilities())
            .map_err(|cause| PyValueError::new_err(cause.to_string()))
    }

    fn to_bytes(&self) -> PyResult<Vec<u8>> {
        self.0.to_bytes().or_raise()
    }

    fn write(&self, write: Bound<PyAny>) -> PyResult<()> {
        pieces::write(&self.0, write)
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
    fn ensembles(&self) -> usize {
        self.0.ensembles()
    }

    #[getter]
    fn levels(&self) -> usize {
        self.0.levels()
    }

    #[getter]
    fn calibrated(&self) -> usize {
        self.0.calibrated()
    }

    #[getter]
    fn clock(&self) -> i64 {
        self.0.clock()
    }

    #[getter]
    fn rows_learned(&self) -> u64 {
        self.0.rows_learned()
    }

    #[getter]
    fn waiting_extent(&self) -> [usize; 3] {
        self.0.waiting_extent()
    }

    #[getter]
    fn regret_bound(&self) -> Option<f64> {
        self.0.regret_bound()
    }

    /// Flat: the series, time and issue of each row that waits for its outcome.
    fn open_keys<'py>(&self, py: Python<'py>) -> Integers<'py> {
        PyArray1::from_vec(py, self.0.open_keys().into_flattened())
    }

    fn expire(&mut self, before: i64) -> usize {
        self.0.expire(before)
    }

    fn observe(&mut self, arrivals: Arrivals) -> PyResult<usize> {
        self.0.observe(arrivals.borrowed()?).or_raise()
    }

    /// The steps that are waiting, whether each has changed, and their flat forecasts and reports.
    fn recall<'py>(
        &mut self,
        py: Python<'py>,
        table: &Table,
        plan: Plan,
        slots: Vec<usize>,
    ) -> PyResult<(Integers<'py>, Bound<'py, PyArray1<bool>>, [Floats<'py>; 2])> {
        let plan = plan.borrowed(&slots)?;
        let found = table.with(py, |table| self.0.recall(table, plan).or_raise())?;
        Ok((
            PyArray1::from_iter(py, found.steps.iter().map(|&step| step as i64)),
            PyArray1::from_vec(py, found.changed),
            [found.forecasts, found.reports].map(|values| PyArray1::from_vec(py, values)),
        ))
    }

    /// Flat predictions, offsets, weights (of the last `weight_steps` steps) and calibrated values;
    /// and the wild forecasts and outcomes.
    fn run<'py>(
        &mut self,
        py: Python<'py>,
        table: &Table,
        plan: Plan,
        slots: Vec<usize>,
        weight_steps: usize,
        progress: Progress,
    ) -> PyResult<([Floats<'py>; 4], [Integers<'py>; 2])> {
        let (groups, plan) = (plan.groups.as_deref(), plan.borrowed(&slots)?);
        table.with(py, |table| {
            let (model, steps) = (&mut self.0, plan.steps(&table));
            let mut predictions = output(py, steps * model.width())?;
            let mut offsets = output(py, steps * model.levels())?;
            let mut weights = output(py, weight_steps * slots.len() * model.ensembles())?;
            let mut calibrated = output(py, steps * model.calibrated())?;
            let results = Output {
                predictions: predictions.as_slice_mut()?,
                offsets: offsets.as_slice_mut()?,
                weights: weights.as_slice_mut()?,
                calibrated: calibrated.as_slice_mut()?,
            };
            let wild = long_call(py, progress, |watch| match groups {
                Some(sizes) => combiner::run_groups(model, table, plan, sizes, results, watch),
                None => model.run(table, plan, results, watch),
            })?;
            Ok((
                [predictions, offsets, weights, calibrated].map(finished),
                [wild.forecasts.into_flattened(), wild.outcomes.into_flattened()]
                    .map(|values| PyArray1::from_vec(py, values)),
            ))
        })
    }
}
