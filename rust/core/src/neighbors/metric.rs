//! Exact distances. They are taken from differences, so no offset in the data costs precision,
//! and they are the same to the last bit whichever object comes first.

use serde::Deserialize;

use crate::error::ensure;
use crate::simd::*;
use crate::{Error, Matrix, Result};

/// Sums of squares must stay finite.
const LARGEST: f64 = 1e150;

/// One column's part in a mixed distance, with its weight.
#[derive(Clone, Copy, Debug, Deserialize)]
pub enum Term {
    /// For a column of whole numbers that stand for categories.
    Mismatch(f64),
    Absolute(f64),
    LogAbsolute(f64),
}

#[derive(Clone, Debug, Deserialize)]
pub enum Metric {
    Euclidean,
    Manhattan,
    Cosine,
    Mixed(Vec<Term>),
    /// An object is its row of distances to the objects before it.
    Precomputed,
}

impl Metric {
    pub fn check(&self, objects: Matrix) -> Result<()> {
        ensure!(objects.rows() < u32::MAX as usize / 2, "there are too many objects");
        if let Self::Mixed(terms) = self {
            ensure!(terms.len() == objects.columns(), "the objects do not fit the metric");
        }
        for row in 0..objects.rows() {
            let object = objects.row(row);
            let located = |column, problem| Err(Error::Cell { row, column, problem });
            let (bad, wanted) = match self {
                Self::Precomputed => (find(object, |x| x >= 0.0), "a distance"),
                _ => (find(object, |x| x.abs() <= LARGEST), "a finite number within ±1e150"),
            };
            if let Some(column) = bad {
                return located(bad, format!("{:?} is not {wanted}", object[column]));
            }
            if matches!(self, Self::Cosine) && object.iter().all(|&x| x == 0.0) {
                return located(None, "an object of zeros has no cosine distance".into());
            }
            if let Self::Mixed(terms) = self {
                let undefined = |(term, &x)| matches!(term, &Term::LogAbsolute(_)) && x <= 0.0;
                if let Some(column) = terms.iter().zip(object).position(undefined) {
                    let problem = format!("{} has no logarithm", object[column]);
                    return located(Some(column), problem);
                }
            }
        }
        Ok(())
    }
}

/// The first value that fails `holds`. A branch-free pass clears the common row.
#[inline]
fn find(values: &[f64], holds: impl Fn(f64) -> bool) -> Option<usize> {
    let all = values.iter().fold(true, |all, &value| all & holds(value));
    if all { None } else { values.iter().position(|&value| !holds(value)) }
}

/// A metric on objects of a given width, in the form that the kernels take.
#[derive(Clone)]
pub(crate) enum Kernel {
    /// The root of the summed squares or, between unit vectors, half their sum.
    Squares { cosine: bool },
    /// `sum(weight * min(|difference|, cap))`.
    Terms { weights: Vector, caps: Vector, logarithmic: Vec<usize> },
}

impl Kernel {
    pub fn new(metric: &Metric, width: usize) -> Self {
        let terms = match metric {
            Metric::Manhattan => &vec![Term::Absolute(1.0); width],
            Metric::Mixed(terms) => terms,
            Metric::Euclidean | Metric::Precomputed => return Self::Squares { cosine: false },
            Metric::Cosine => return Self::Squares { cosine: true },
        };
        let (mut weights, mut caps, mut logarithmic) = (Vector::zeros(0), Vector::zeros(0), vec![]);
        for (column, &term) in terms.iter().enumerate() {
            let (Term::Mismatch(weight) | Term::Absolute(weight) | Term::LogAbsolute(weight)) =
                term;
            weights.push(weight);
            caps.push(if matches!(term, Term::Mismatch(_)) { 1.0 } else { f64::INFINITY });
            logarithmic.extend(matches!(term, Term::LogAbsolute(_)).then_some(column));
        }
        Self::Terms { weights, caps, logarithmic }
    }

    /// The point that stands for an object.
    pub fn point(&self, object: &[f64]) -> Vector {
        let mut point = Vector::from(object);
        match self {
            Self::Squares { cosine: false } => {}
            Self::Squares { cosine: true } => {
                let largest = object.iter().fold(0.0, |largest, x| x.abs().max(largest));
                let length = object.iter().map(|x| (x / largest).powi(2)).sum::<f64>().sqrt();
                point.iter_mut().for_each(|x| *x = *x / largest / length);
            }
            Self::Terms { logarithmic, .. } => {
                logarithmic.iter().for_each(|&column| point[column] = point[column].ln());
            }
        }
        point
    }

    #[simd]
    pub fn distance<S: Simd>(&self, simd: S, a: &Vector, b: &Vector) -> f64 {
        // Two sums, so that the additions overlap.
        let (mut sum, mut other) = (splat(simd, 0.0), splat(simd, 0.0));
        match self {
            Self::Squares { cosine } => {
                for chunk in a.chunks() {
                    let difference = a.get(simd, chunk) - b.get(simd, chunk);
                    (sum, other) = (other, difference.mul_add(difference, sum));
                }
                let squares = (sum + other).reduce_sum();
                if *cosine { squares / 2.0 } else { squares.sqrt() }
            }
            Self::Terms { weights, caps, .. } => {
                for chunk in a.chunks() {
                    let gap = (a.get(simd, chunk) - b.get(simd, chunk)).abs();
                    let term = gap.min(caps.get(simd, chunk));
                    (sum, other) = (other, term.mul_add(weights.get(simd, chunk), sum));
                }
                (sum + other).reduce_sum()
            }
        }
    }
}
