//! The diffusion kernel's Laplacian and placement, the ridge scores, and ridge regression.

use std::num::NonZeroU64;

use numpy::{PyArray1, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;
use wakeful_core::conformal::{self, Level};

use crate::arrays::{Floats, finished, matrix, output, slice};
use crate::calls::{OrRaise, Progress, long_call, settings};
use crate::conformal::{examples, rank_counts};
use crate::graph::Graph;

#[pyclass(frozen, module = "wakeful._core")]
pub struct Laplacian(conformal::Laplacian);

#[pymethods]
impl Laplacian {
    #[new]
    fn new(graph: &Graph, neighbors: usize) -> PyResult<Self> {
        conformal::Laplacian::new(&graph.0, neighbors).map(Self).or_raise()
    }

    fn root_degrees<'py>(&self, py: Python<'py>) -> Floats<'py> {
        PyArray1::from_slice(py, self.0.root_degrees())
    }

    fn filter<'py>(
        &self,
        py: Python<'py>,
        vectors: PyReadonlyArray2<f64>,
        cut: f64,
        degree: usize,
    ) -> PyResult<Floats<'py>> {
        let mut filtered = output(py, vectors.len())?;
        let (vectors, rows) = (matrix(&vectors)?, filtered.as_slice_mut()?);
        long_call(py, None, |watch| self.0.filter(vectors, cut, degree, rows, watch))?;
        Ok(finished(filtered))
    }
}

#[pyclass(frozen, module = "wakeful._core")]
pub struct Placement(conformal::Placement);

#[pymethods]
impl Placement {
    #[new]
    fn new(
        py: Python<'_>,
        nodes: PyReadonlyArray2<f64>,
        metric: &str,
        neighbors: usize,
        coordinates: PyReadonlyArray2<f64>,
    ) -> PyResult<Self> {
        let (nodes, metric, coordinates) =
            (matrix(&nodes)?, settings(metric)?, matrix(&coordinates)?);
        py.detach(|| conformal::Placement::new(nodes, metric, neighbors, coordinates))
            .map(Self)
            .or_raise()
    }

    fn place<'py>(&self, py: Python<'py>, objects: PyReadonlyArray2<f64>) -> PyResult<Floats<'py>> {
        let objects = matrix(&objects)?;
        let mut placed = output(py, objects.rows() * self.0.width())?;
        let rows = placed.as_slice_mut()?;
        long_call(py, None, |watch| self.0.place(objects, rows, watch))?;
        Ok(finished(placed))
    }
}

/// A class for one form of the ridge score: its own methods, and those that both forms have.
macro_rules! ridge_class {
    ($name:ident { $($own:tt)* }) => {
        #[pyclass(module = "wakeful._core")]
        pub struct $name(conformal::$name);

        #[pymethods]
        impl $name {
            $($own)*

            #[getter]
            fn examples(&self) -> usize {
                self.0.examples()
            }

            fn rank<'py>(
                &mut self,
                py: Python<'py>,
                objects: PyReadonlyArray2<f64>,
                categories: PyReadonlyArray2<u32>,
                progress: Progress,
            ) -> PyResult<Floats<'py>> {
                let tests = examples(&objects, &categories)?;
                rank_counts(py, objects.shape()[0], categories.shape()[1], |ranks| {
                    long_call(py, progress, |watch| self.0.rank(tests, ranks, watch))
                })
            }

            fn learn<'py>(
                &mut self,
                py: Python<'py>,
                objects: PyReadonlyArray2<f64>,
                categories: PyReadonlyArray2<u32>,
                labels: PyReadonlyArray1<u32>,
                ranked: bool,
                progress: Progress,
            ) -> PyResult<Floats<'py>> {
                let (examples, labels) = (examples(&objects, &categories)?, slice(&labels)?);
                rank_counts(py, if ranked { labels.len() } else { 0 }, categories.shape()[1], |ranks| {
                    long_call(py, progress, |watch| self.0.learn(examples, labels, ranks, watch))
                })
            }
        }
    };
}

ridge_class!(RidgeClassifier {
    #[new]
    fn new(width: usize, classes: usize) -> PyResult<Self> {
        conformal::RidgeClassifier::new(width, classes).map(Self).or_raise()
    }
});

ridge_class!(KernelRidge {
    #[new]
    fn new(metric: &str, width: usize, coordinates: usize, classes: usize) -> PyResult<Self> {
        let metric = settings(metric)?;
        conformal::KernelRidge::new(metric, width, coordinates, classes).map(Self).or_raise()
    }

    fn retain(&mut self, py: Python<'_>, keep: PyReadonlyArray1<bool>) -> PyResult<()> {
        let keep = slice(&keep)?;
        py.detach(|| self.0.retain(keep)).or_raise()
    }
});

fn level((numerator, denominator): (u64, NonZeroU64)) -> Level {
    Level { numerator, denominator }
}

#[pyclass(module = "wakeful._core")]
pub struct Regressor(conformal::Regressor);

#[pymethods]
impl Regressor {
    #[new]
    fn new(columns: usize, penalty: f64, intercept: bool) -> PyResult<Self> {
        conformal::Regressor::new(columns, penalty, intercept).map(Self).or_raise()
    }

    fn copy(&self) -> Self {
        Self(self.0.clone())
    }

    #[getter]
    fn examples(&self) -> usize {
        self.0.examples()
    }

    fn table<'py>(&self, py: Python<'py>) -> Floats<'py> {
        PyArray1::from_vec(py, self.0.table())
    }

    fn coefficients<'py>(&self, py: Python<'py>) -> Floats<'py> {
        PyArray1::from_vec(py, self.0.coefficients())
    }

    fn predict<'py>(
        &self,
        py: Python<'py>,
        objects: PyReadonlyArray2<f64>,
    ) -> PyResult<Floats<'py>> {
        Ok(PyArray1::from_vec(py, self.0.predict(matrix(&objects)?).or_raise()?))
    }

    fn intervals<'py>(
        &mut self,
        py: Python<'py>,
        objects: PyReadonlyArray2<f64>,
        studentised: bool,
        epsilon: (u64, NonZeroU64),
        progress: Progress,
    ) -> PyResult<Floats<'py>> {
        let objects = matrix(&objects)?;
        let mut ends = output(py, 2 * objects.rows())?;
        let rows = ends.as_slice_mut()?;
        long_call(py, progress, |watch| {
            self.0.intervals(objects, studentised, level(epsilon), rows, watch)
        })?;
        Ok(finished(ends))
    }

    fn sides<'py>(
        &mut self,
        py: Python<'py>,
        objects: PyReadonlyArray2<f64>,
        labels: PyReadonlyArray1<f64>,
    ) -> PyResult<Floats<'py>> {
        let (objects, labels) = (matrix(&objects)?, slice(&labels)?);
        let mut counts = output(py, 2 * objects.rows())?;
        let rows = counts.as_slice_mut()?;
        long_call(py, None, |watch| self.0.sides(objects, labels, rows, watch))?;
        Ok(finished(counts))
    }

    fn jumps<'py>(
        &mut self,
        py: Python<'py>,
        objects: PyReadonlyArray2<f64>,
        ranks: PyReadonlyArray1<i64>,
    ) -> PyResult<Floats<'py>> {
        let (objects, ranks) = (matrix(&objects)?, slice(&ranks)?);
        let mut jumps = output(py, objects.rows().saturating_mul(ranks.len()))?;
        let rows = jumps.as_slice_mut()?;
        long_call(py, None, |watch| self.0.jumps(objects, ranks, rows, watch))?;
        Ok(finished(jumps))
    }

    fn learn(
        &mut self,
        py: Python<'_>,
        objects: PyReadonlyArray2<f64>,
        labels: PyReadonlyArray1<f64>,
        progress: Progress,
    ) -> PyResult<()> {
        let (objects, labels) = (matrix(&objects)?, slice(&labels)?);
        long_call(py, progress, |watch| self.0.learn(objects, labels, watch))
    }

    /// Five numbers for each example, flat.
    fn run<'py>(
        &mut self,
        py: Python<'py>,
        objects: PyReadonlyArray2<f64>,
        labels: PyReadonlyArray1<f64>,
        studentised: bool,
        epsilon: (u64, NonZeroU64),
        progress: Progress,
    ) -> PyResult<Floats<'py>> {
        let (objects, labels) = (matrix(&objects)?, slice(&labels)?);
        let mut results = output(py, 5 * labels.len())?;
        let (steps, _) = results.as_slice_mut()?.as_chunks_mut();
        long_call(py, progress, |watch| {
            self.0.run(objects, labels, studentised, level(epsilon), steps, watch)
        })?;
        Ok(finished(results))
    }
}
